#include "geometry.hpp"

#include "base/log.hpp"
#include "base/quantity.hpp"
#include "cli/interrupt.hpp"
#include "geom/probe.hpp"
#include "journal/verdict.hpp"

namespace tracklfs::mklfs {
namespace {

void warn_of_split_tracks(const device::DeviceInfo& device, const geom::TrackMap& tracks) {
  uint64_t longest_bytes = 0;
  for (const geom::TrackRun& run : tracks.runs()) {
    longest_bytes = std::max(longest_bytes, run.track_sectors * kSectorBytes);
  }
  // Where the controller splits them sooner anyway, as AHCI does, the setting makes no difference.
  const bool is_the_limit =
      device.max_scattered_bytes == 0 || device.max_request_bytes < device.max_scattered_bytes;
  if (device.max_request_bytes > 0 && longest_bytes > device.max_request_bytes && is_the_limit) {
    log(Severity::kWarning,
        "{}: the kernel splits requests of more than {}, and tracks reach {}; set the disk's "
        "/sys/block/DISK/queue/max_sectors_kb to {} or more",
        device.name, format_size(device.max_request_bytes), format_size(longest_bytes),
        divide_up(longest_bytes, kKiB));
  }
}

DriveGeometry probe_for(device::BlockDevice& device, Duration probe_time,
                        const Progress& progress) {
  geom::ProbeResult result =
      geom::probe_device(device, system_clock(), {.budget = probe_time, .progress = progress});
  cli::fail_if_interrupted();
  if (result.lost) {
    log(Severity::kWarning, "{}: no stable tracks from offset {} on", device.info().name,
        byte_offset(result.profile.probed_to));
  }
  return {std::move(result.profile.tracks), result.profile.rotating, result.remaining,
          result.doubt};
}

}  // namespace

DriveGeometry learn_geometry(device::BlockDevice& device, const std::string& geometry,
                             Duration probe_time, const Progress& progress) {
  DriveGeometry found;
  if (geometry == "auto") {
    found =
        probe_time > Duration::zero() ? probe_for(device, probe_time, progress) : DriveGeometry{};
  } else if (geometry != "none") {
    geom::DiskProfile profile = geom::load_profile(geometry, device.info());
    found = {std::move(profile.tracks), profile.rotating};
  }
  warn_of_split_tracks(device.info(), found.tracks);
  return found;
}

void compare_commits_with_rotation(device::BlockDevice& device, const lfs::Superblock& super,
                                   std::span<const std::string> drives,
                                   std::span<const DriveGeometry> geometries) {
  const std::vector<device::BlockDevice*> mirrors = device.mirrors();
  for (size_t index = 0; index < mirrors.size(); ++index) {
    const std::optional<journal::Calibration> calibration =
        journal::stored_calibration(*mirrors[index], super.journal_region());
    if (geometries[index].rotating && calibration) {
      journal::warn_of_cached_commits(drives[index], *calibration);
    }
    if (geometries[index].doubt == geom::Doubt::kNoisy) {
      log(Severity::kWarning,
          "{}: reads were too noisy to tell whether it has tracks; lfsctl align can look again",
          drives[index]);
    } else if (geometries[index].doubt != geom::Doubt::kNone && calibration &&
               calibration->revolution > Duration::zero()) {
      log(Severity::kWarning,
          "{}: it rotates, but answers reads from memory, as some drives do for unwritten sectors; "
          "to align segments to its tracks, write it full once before mklfs",
          drives[index]);
    }
  }
}

}  // namespace tracklfs::mklfs
