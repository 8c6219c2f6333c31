#include "geom/probe.hpp"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include <filesystem>

#include "base/log.hpp"
#include "base/printable.hpp"
#include "base/quantity.hpp"
#include "base/settings.hpp"
#include "cli/interrupt.hpp"
#include "cli/progress_bar.hpp"
#include "lfsdisk/commands.hpp"
#include "open/open_drive.hpp"

namespace tracklfs::lfsdisk {
namespace {

std::string_view method_name(geom::ProbeMethod method) {
  switch (method) {
    case geom::ProbeMethod::kTranslation:
      return "translation";
    case geom::ProbeMethod::kScsi:
      return "scsi";
    default:
      return "timing";
  }
}

// Finds out before hours of probing whether the result can be kept, and what is there already.
std::optional<geom::DiskProfile> earlier_profile(const std::string& path,
                                                 const device::DeviceInfo& device) {
  const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
  if (access(folder.c_str(), W_OK | X_OK) != 0) {
    fail_errno("{}: cannot write the profile", path);
  }
  const std::filesystem::file_status status = std::filesystem::status(path);
  if (!exists(status)) {
    return std::nullopt;
  }
  if (!is_regular_file(status)) {
    fail(EINVAL, "{}: not a regular file; name a file for the profile", path);
  }
  if (std::filesystem::is_empty(path)) {
    return std::nullopt;
  }
  const geom::DiskProfile saved = geom::parse_profile(read_text_file(path), path);
  geom::DiskProfile fitted = geom::fit_profile(saved, device, path);
  if (fitted.device != saved.device) {
    fail(EINVAL, "{}: a profile of another part of this drive; name a new file", path);
  }
  return fitted;
}

// Saves every few minutes, so that a crash loses little.
geom::ProbeResult probe_in_stages(device::BlockDevice& device, Duration budget,
                                  const std::optional<std::string>& output) {
  static constexpr Duration kStage = std::chrono::minutes(10);
  cli::ProgressBar bar("Probing");
  geom::ProbeOptions options{.progress = bar.callback(), .measure_zero_latency = true};
  options.resume = output ? earlier_profile(*output, device.info()) : std::nullopt;
  for (Duration elapsed{};;) {
    options.budget = std::min(kStage, budget - elapsed);
    geom::ProbeResult result = geom::probe_device(device, system_clock(), options);
    elapsed += result.elapsed;
    // A profile that says "rotating = no" would make mklfs believe it.
    if (output && (result.profile.rotating || result.doubt != geom::Doubt::kNoisy)) {
      geom::save_profile(result.profile, *output);
    }
    if (result.profile.complete() || result.lost || elapsed >= budget || cli::interrupted()) {
      result.elapsed = elapsed;
      return result;
    }
    options.resume = std::move(result.profile);
  }
}

void print_probe_json(const geom::ProbeResult& result) {
  static constexpr uint64_t kMaxListedTracks = 1'000'000;
  const geom::DiskProfile& profile = result.profile;
  nlohmann::ordered_json json{
      {"rotating", profile.rotating},
      {"doubt", nullptr},
      {"rpm", nullptr},
      {"zero_latency", nullptr},
      {"method", method_name(result.method)},
      {"complete", profile.complete()},
      {"probed_bytes", byte_offset(profile.probed_to)},
      {"track_count", profile.tracks.track_count()},
  };
  if (profile.revolution > Duration{}) {
    json["rpm"] = std::round(profile.rpm() * 10) / 10;
  }
  if (result.doubt != geom::Doubt::kNone) {
    json["doubt"] = geom::doubt_key(result.doubt);
  }
  if (profile.zero_latency) {
    json["zero_latency"] = *profile.zero_latency;
  }
  if (profile.tracks.track_count() <= kMaxListedTracks) {
    std::vector<uint64_t> starts;
    for (const geom::TrackRun& run : profile.tracks.runs()) {
      for (uint64_t index = 0; index < run.tracks; ++index) {
        starts.push_back(byte_offset(run.track(index).start));
      }
    }
    json["track_starts"] = starts;
  }
  fmt::print("{}\n", json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

void print_probe_text(const geom::ProbeResult& result, const device::DeviceInfo& device) {
  const geom::DiskProfile& profile = result.profile;
  fmt::print("Device        {}{}\n", printable(device.name), device.emulated ? " (emulated)" : "");
  if (!profile.rotating) {
    fmt::print("Rotation      {}\n", geom::doubt_text(result.doubt));
    return;
  }
  fmt::print("Rotation      {}\n",
             profile.rpm() > 0 ? fmt::format("{:.1f} rpm", profile.rpm()) : "not measured");
  if (profile.zero_latency) {
    fmt::print("Zero-latency  {}\n", *profile.zero_latency ? "yes" : "no");
  }
  fmt::print("Tracks        {}, by {} in {}\n", profile.tracks.track_count(),
             method_name(result.method), format_duration(result.elapsed));
  fmt::print("Mapped        {} of {}\n", format_size(profile.tracks.known_sectors() * kSectorBytes),
             format_size(device.size_bytes));
  if (!profile.complete() && result.remaining > Duration{}) {
    fmt::print("The rest      would take about {}\n", format_duration(result.remaining));
  }
}

int probe_drive(const cli::Arguments& arguments) {
  const Duration budget = arguments.duration("time").value_or(Duration::max());
  const std::optional<std::string> output = arguments.text("output");
  const auto device = open::open_drive(arguments.operand(0), system_clock(), {.read_only = true});
  const geom::ProbeResult result = probe_in_stages(*device, budget, output);
  arguments.has("json") ? print_probe_json(result) : print_probe_text(result, device->info());
  if (result.lost) {
    fail(EIO, "{}: no stable tracks from offset {} on; try again while nothing else uses the drive",
         device->info().name, byte_offset(result.profile.probed_to));
  }
  if (output && result.doubt == geom::Doubt::kNoisy) {
    fail(EIO, "{}: no profile was saved; try again while nothing else uses the drive", *output);
  }
  if (output && !result.profile.complete()) {
    log(Severity::kInfo, "the same command carries on from {}", *output);
  }
  cli::fail_if_interrupted();
  return 0;
}

}  // namespace

cli::Command probe_command() {
  return {
      .name = "probe",
      .purpose = "Find a drive's rotation and track boundaries; it only reads",
      .operands = {"DEVICE"},
      .options = {{"output,o", "PROFILE", "save a profile for mklfs, or carry on with this one"},
                  {"time", "DURATION", "stop after about this long (default: when done)"},
                  {"json", "", "print the result as JSON"}},
      .run = probe_drive,
      .details =
          "An emulated drive gives its tracks away. To time it instead, add +blind to its\n"
          "model, as in sim:x300+blind:disk.img.",
  };
}

}  // namespace tracklfs::lfsdisk
