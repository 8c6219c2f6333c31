// What is known of a drive's mechanics, and the file that keeps it. See docs/disks.md.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "device/block_device.hpp"
#include "geom/track_map.hpp"

namespace tracklfs::geom {

// Addresses count from the start of `device`.
struct DiskProfile {
  std::string drive_identity;
  Extent device;  // the part of the drive that the profile is about, such as a partition

  bool rotating = false;
  Duration revolution{};             // zero if it was not measured
  std::optional<bool> zero_latency;  // empty if it was not measured
  TrackMap tracks;
  Sector probed_to;  // where probing goes on

  bool complete() const { return !rotating || probed_to.value >= device.sectors; }
  double rpm() const { return ratio(60, to_seconds(revolution)); }
  bool operator==(const DiskProfile&) const = default;
};

std::string format_profile(const DiskProfile& profile);
// Throws EINVAL, with the line and the cause. `origin` is for errors.
DiskProfile parse_profile(std::string_view text, std::string_view origin);

// The profile as it applies to `device`, which may be another part of the same drive. Throws if
// it is of another drive.
DiskProfile fit_profile(const DiskProfile& profile, const device::DeviceInfo& device,
                        std::string_view origin);

// Reads, parses and fits.
DiskProfile load_profile(const std::string& path, const device::DeviceInfo& device);
// Replaces the file in one step.
void save_profile(const DiskProfile& profile, const std::string& path);

}  // namespace tracklfs::geom
