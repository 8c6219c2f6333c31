#include "lfsdisk/qualify/drive_trials.hpp"

#include <sys/stat.h>
#include <sys/utsname.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <fstream>

#include "base/aligned_buffer.hpp"
#include "base/random.hpp"
#include "base/version.hpp"
#include "cli/interrupt.hpp"
#include "cli/progress_bar.hpp"
#include "device/sysfs_disk.hpp"
#include "device/write_cache.hpp"
#include "geom/probe.hpp"
#include "journal/flush_trial.hpp"
#include "journal/verdict.hpp"

namespace tracklfs::lfsdisk {
namespace {

// More than a drive's cache holds.
constexpr uint64_t kStreamedBytes = kGiB;
constexpr uint64_t kStreamedRequestBytes = 4 * kMiB;
constexpr size_t kStreamedInFlight = 3;
constexpr Extent kTrialJournal{sector_at(4 * kMiB), 32 * kMiB / kSectorBytes};

std::string sysfs_line(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line.substr(0, line.find_last_not_of(' ') + 1);
}

// Neither its name nor its identity, since both may hold a serial number.
Findings describe_drive(const device::DeviceInfo& info) {
  Findings drive{{"kind", info.emulated ? "emulated drive" : "image file"},
                 {"model", ""},
                 {"firmware", ""},
                 {"size_bytes", info.size_bytes},
                 {"offset_bytes", byte_offset(info.offset_on_drive)},
                 {"logical_sector_bytes", info.logical_sector_bytes},
                 {"physical_sector_bytes", info.physical_sector_bytes},
                 {"max_request_bytes", info.max_request_bytes},
                 {"scheduler", ""}};
  if (struct stat status{}; stat(info.name.c_str(), &status) == 0 && S_ISBLK(status.st_mode)) {
    const device::SysfsDisk disk(status.st_rdev);
    drive["kind"] = disk.backing() ? "loop device" : "drive";
    drive["model"] = sysfs_line(disk.drive_folder() + "/device/model");
    drive["firmware"] = sysfs_line(disk.drive_folder() + "/device/rev");
    drive["scheduler"] = sysfs_line(disk.drive_folder() + "/queue/scheduler");
  }
  return drive;
}

// In MiB a second. With the next request always queued, no revolution is lost between two.
double stream_area(device::BlockDevice& drive, Extent area, device::IoRequest::Kind kind) {
  const bool writing = kind == device::IoRequest::Kind::kWrite;
  cli::ProgressBar bar(writing ? "Writing" : "Reading");
  AlignedBuffer buffer(kStreamedInFlight * kStreamedRequestBytes);
  Random(entropy()).fill(buffer.bytes());
  const uint64_t count = area.bytes() / kStreamedRequestBytes;
  std::deque<device::IoRequest> requests;
  size_t finished = 0;
  bool failed = false;
  const TimePoint began = system_clock().now();
  for (uint64_t index = 0; index < count && !failed && bar.update(index, count); ++index) {
    drive.submit(requests.emplace_back(
        device::IoRequest{kind, area.start + index * kStreamedRequestBytes / kSectorBytes,
                          buffer.bytes().subspan(index % kStreamedInFlight * kStreamedRequestBytes,
                                                 kStreamedRequestBytes)}));
    if (requests.size() - finished == kStreamedInFlight) {
      drive.wait(requests[finished]);
      failed = requests[finished++].error != 0;
    }
  }
  for (; finished < requests.size(); ++finished) {
    drive.wait(requests[finished]);
  }
  for (const device::IoRequest& request : requests) {
    drive.check(request);
  }
  drive.flush();
  cli::fail_if_interrupted();
  return ratio(area.bytes(), kMiB) / to_seconds(system_clock().now() - began);
}

Findings describe_rotation(const geom::ProbeResult& probed) {
  const geom::DiskProfile& profile = probed.profile;
  Findings rotation{
      {"rotating", profile.rotating},
      {"rpm", nullptr},
      {"zero_latency", profile.zero_latency ? Findings(*profile.zero_latency) : Findings()},
      {"text", profile.rotating ? "seen, but not timed" : "none seen"}};
  if (profile.revolution > Duration::zero()) {
    rotation["rpm"] = std::round(profile.rpm() * 10) / 10;
    rotation["text"] = fmt::format("{:.0f} rpm", profile.rpm());
  } else if (probed.doubt != geom::Doubt::kNone) {
    rotation["rotating"] = nullptr;
    rotation["text"] = geom::doubt_text(probed.doubt);
  }
  return rotation;
}

Findings describe_tracks(const geom::ProbeResult& probed) {
  const geom::TrackMap& tracks = probed.profile.tracks;
  Findings runs = Findings::array();
  uint64_t shortest = tracks.empty() ? 0 : UINT64_MAX;
  uint64_t longest = 0;
  for (const geom::TrackRun& run : tracks.runs()) {
    runs.push_back({byte_offset(run.start), run.track_sectors * kSectorBytes, run.tracks});
    // A partition may begin and end inside a track.
    const bool is_cut = run.tracks == 1 && tracks.track_count() > 2 &&
                        (&run == &tracks.runs().front() || &run == &tracks.runs().back());
    shortest = is_cut ? shortest : std::min(shortest, run.track_sectors * kSectorBytes);
    longest = std::max(longest, run.track_sectors * kSectorBytes);
  }
  return {{"count", tracks.track_count()},
          {"probed_bytes", byte_offset(probed.profile.probed_to)},
          {"seconds", to_seconds(probed.elapsed)},
          {"shortest_bytes", shortest},
          {"longest_bytes", longest},
          {"lost", probed.lost},
          {"runs", runs}};
}

// `revolution` is what reads showed: a cache that answers for writes hides it from them.
void try_commits(device::BlockDevice& drive, Duration revolution, Findings& trial) {
  const journal::Calibration calibration =
      journal::format_journal(drive, system_clock(), {kTrialJournal, kBlockBytes});
  cli::fail_if_interrupted();
  trial["skipping"] = {{"verdict", journal::verdict_key(calibration.verdict)},
                       {"text", journal::verdict_text(calibration)},
                       {"sequential_ms", to_milliseconds(calibration.sequential_commit)},
                       {"skipped_ms", calibration.skipping_pays
                                          ? Findings(to_milliseconds(calibration.skipped_commit))
                                          : Findings()}};
  const journal::FlushTrial flushes =
      journal::try_flushes(drive, system_clock(), kTrialJournal.start,
                           revolution > Duration::zero() ? revolution : calibration.revolution);
  cli::fail_if_interrupted();
  trial["flushes"] = {{"verdict", journal::honesty_key(flushes.honesty)},
                      {"text", journal::honesty_text(flushes.honesty)},
                      {"write_and_flush_ms", to_milliseconds(flushes.write_and_flush)},
                      {"durable_write_ms", to_milliseconds(flushes.durable_write)}};
}

Findings describe_setting(const std::optional<device::CacheSettings>& settings, bool as_found) {
  return {{"setting", settings ? device::describe(*settings) : "an unknown cache setting"},
          {"as_found", as_found},
          {"write_cache", settings ? Findings(settings->write_cache) : Findings()},
          {"fua", settings ? Findings(settings->fua) : Findings()}};
}

Findings try_cache_settings(device::BlockDevice& drive, Duration revolution) {
  cli::ProgressBar bar("Timing commits");
  const std::shared_ptr<device::WriteCache> cache = device::write_cache_of(drive);
  const std::optional<device::CacheSettings> found = cache->cache_settings();
  bar.update(0, 2);
  Findings first = describe_setting(found, true);
  try_commits(drive, revolution, first);
  // The drive under an image is not the one that may be erased, so its settings are left alone.
  if (!found || (!drive.info().emulated && !std::filesystem::is_block_file(drive.info().name))) {
    return Findings::array({first});
  }

  bar.update(1, 2);
  std::optional<device::ScopedWriteCache> switched;
  Findings second;
  try {
    switched.emplace(*cache, !found->write_cache);
  } catch (const Error& error) {
    second = describe_setting(device::CacheSettings{!found->write_cache, found->fua}, false);
    second["error"] = error.what();
  }
  if (switched) {
    second = describe_setting(cache->cache_settings(), false);
    try_commits(drive, revolution, second);
  }
  return Findings::array({first, second});
}

}  // namespace

geom::DiskProfile try_bare_drive(device::BlockDevice& drive, Duration probe_time,
                                 Findings& findings) {
  utsname system{};
  uname(&system);
  findings["tracklfs"] = version();
  findings["kernel"] = std::string(system.release);
  findings["drive"] = describe_drive(drive.info());

  // Some drives answer for unwritten sectors from memory, so only what is written here is timed.
  const uint64_t bytes =
      round_down(std::min(kStreamedBytes, drive.info().size_bytes), kStreamedRequestBytes);
  const Extent area{Sector{0}, bytes / kSectorBytes};
  const double written = stream_area(drive, area, device::IoRequest::Kind::kWrite);
  const double read = stream_area(drive, area, device::IoRequest::Kind::kRead);
  findings["streaming"] = {{"write_mib_per_second", written}, {"read_mib_per_second", read}};

  cli::ProgressBar bar("Probing");
  const geom::ProbeResult probed = geom::probe_device(
      drive, system_clock(),
      {.budget = probe_time,
       .progress = [&](uint64_t done,
                       uint64_t) { return bar.update(done, area.sectors) && done <= area.sectors; },
       .measure_zero_latency = true});
  bar.erase();
  cli::fail_if_interrupted();
  findings["rotation"] = describe_rotation(probed);
  findings["tracks"] = describe_tracks(probed);
  findings["cache_settings"] = try_cache_settings(drive, probed.profile.revolution);
  return probed.profile;
}

}  // namespace tracklfs::lfsdisk
