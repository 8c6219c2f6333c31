#include "report.hpp"

#include <fmt/format.h>

#include "base/printable.hpp"
#include "base/quantity.hpp"
#include "journal/verdict.hpp"

namespace tracklfs::mklfs {
namespace {

void print_segments(const lfs::FormatResult& result, const DriveGeometry& found) {
  const lfs::Totals& totals = result.totals;
  const uint64_t segments = totals.segments;
  const std::string fixed = format_size(result.super.fixed_segment_sectors * kSectorBytes);
  const std::string longest = format_size(totals.longest_segment_sectors * kSectorBytes);
  const uint64_t unaligned = totals.segment_sectors - totals.aligned_sectors;
  if (totals.aligned_sectors == 0) {
    const bool is_still = !found.rotating && found.doubt != geom::Doubt::kNoisy &&
                          result.calibration.verdict == journal::Verdict::kNoRotation;
    fmt::print("Segments   {} of {}, {}\n", segments, fixed,
               is_still ? "since nothing rotates" : "not aligned to tracks");
    return;
  }
  // Less is only the part of a track at either end.
  const bool partial = unaligned > 2 * totals.longest_segment_sectors;
  fmt::print("Segments   {}{} one for each track, of up to {}\n", segments,
             partial ? "; where aligned," : ",", longest);
  if (partial) {
    fmt::print("Unaligned  {} ({:.1f}%), in segments of {}; lfsctl align carries on\n",
               format_size(unaligned * kSectorBytes),
               100 * ratio(unaligned, totals.segment_sectors.value()), fixed);
    if (found.remaining > Duration::zero()) {
      fmt::print("           Probing all of that would take about {}\n",
                 format_duration(found.remaining));
    }
  }
}

void print_stripes(const raid::ArrayPlan& array, const lfs::FormatResult& result,
                   const std::vector<DriveGeometry>& geometries) {
  fmt::print("Segments   {}, one for each stripe, of up to {}\n", result.totals.segments.value(),
             format_size(result.totals.longest_segment_sectors * kSectorBytes));
  fmt::print("{:<10} {} members; {:.1f}% of the space fits no stripe\n",
             array.label.level == raid::Level::kMirror ? "Mirror" : "RAID-5", array.drives.size(),
             100 * array.lost_share);
  Duration remaining{};
  for (size_t member = 0; member < array.drives.size(); ++member) {
    const double aligned = array.aligned_shares[member];
    fmt::print(
        "Member {:<3} {}, {}\n", member + 1, array.drives[member]->info().name,
        aligned > 0 ? fmt::format("{:.1f}% aligned to tracks", 100 * aligned) : "in fixed chunks");
    remaining = std::max(remaining, geometries[member].remaining);
  }
  if (remaining > Duration::zero()) {
    fmt::print("           Stripes are final. To align them all, add about {} to --probe-time\n",
               format_duration(remaining));
  }
}

void print_journal(const lfs::FormatResult& result) {
  const journal::JournalRegion region = result.super.journal_region();
  fmt::print("Journal    {}", format_size(region.extent.bytes()));
  if (!region.satellites.empty()) {
    fmt::print(", and {} satellites of {} across the drive", region.satellites.size(),
               format_size(region.satellites.front().bytes()));
  }
  fmt::print("\n");
  const journal::Calibration& calibration = result.calibration;
  const double sequential = to_milliseconds(calibration.sequential_commit);
  const double skipped = to_milliseconds(calibration.skipped_commit);
  if (calibration.skipping_pays) {
    fmt::print("Commits    {:.2f} ms with skipping, {:.2f} ms without: {:.1f} times as fast{}\n",
               skipped, sequential, ratio(sequential, skipped),
               calibration.noisy ? ", by noisy timings" : "");
  } else {
    fmt::print("Commits    {:.2f} ms; {}\n", sequential, journal::verdict_text(calibration));
  }
  if (calibration.noisy) {
    fmt::print("           The mounted volume measures again when it is idle\n");
  }
  if (calibration.verdict == journal::Verdict::kTooNoisy) {
    fmt::print("           If that finds rotation, run lfsctl upgrade to make full use of it\n");
  }
}

void print_volume(const device::DeviceInfo& device, const lfs::FormatResult& result) {
  const lfs::Superblock& super = result.super;
  fmt::print("Device     {}{}, {}\n", printable(device.name), device.emulated ? " (emulated)" : "",
             format_size(device.size_bytes));
  if (const std::string label = super.label_text(); !label.empty()) {
    fmt::print("Label      {}\n", printable(label));
  }
  fmt::print("UUID       {}\n", super.uuid_text());
  fmt::print("For files  {}\n", format_size(result.space.available_blocks * kBlockBytes));
}

}  // namespace

void print_report(const device::DeviceInfo& device, const lfs::FormatResult& result,
                  const DriveGeometry& found) {
  print_volume(device, result);
  print_segments(result, found);
  print_journal(result);
}

void print_report(const raid::ArrayPlan& array, const lfs::FormatResult& result,
                  const std::vector<DriveGeometry>& geometries) {
  print_volume(array.info(), result);
  print_stripes(array, result, geometries);
  print_journal(result);
}

}  // namespace tracklfs::mklfs
