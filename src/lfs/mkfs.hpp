#pragma once

#include <optional>
#include <string>

#include "base/progress.hpp"
#include "geom/track_map.hpp"
#include "lfs/format/checkpoint.hpp"
#include "lfs/types.hpp"

namespace tracklfs::lfs {

inline constexpr uint64_t kMinVolumeBytes = 16 * kMiB;
inline constexpr size_t kMaxLabelBytes = 64;

struct FormatOptions {
  std::string label;
  std::optional<Uuid> uuid;
  geom::TrackMap tracks;                  // an array's stripes come from the device instead
  std::optional<uint64_t> segment_bytes;  // forces fixed segments, whatever the tracks
  std::optional<uint64_t> journal_bytes;
  std::optional<bool> satellites;  // by default, if the drive rotates and the volume suits them
  // Writes align to this, or to the device's physical sector if that is larger. A volume can be
  // written only on drives whose sectors are no larger.
  uint64_t sector_bytes = kSectorBytes;
  bool far_superblocks = true;  // without them, as release 1 made it; for tests
  uint32_t uid = 0;             // of the root directory
  uint32_t gid = 0;
  std::optional<uint64_t> seed;  // makes the volume repeatable; for tests and experiments
  bool twins = true;             // keeps metadata twice, unless the device is an array
  Progress progress;             // stopping throws EINTR, and leaves no volume
};

struct FormatResult {
  Superblock super;
  Totals totals;
  SpaceUsage space;
  journal::Calibration calibration;
};

uint64_t default_journal_bytes(uint64_t device_bytes);
uint64_t least_segment_area_bytes(uint64_t longest_segment_sectors);
void check_label(std::string_view label);

// Throw whatever format_volume() would refuse: on any device, and on this one.
void check_format_options(const FormatOptions& options);
void check_format(const device::DeviceInfo& device, const FormatOptions& options);

// Makes an empty volume. What it refuses, it refuses before writing.
FormatResult format_volume(device::BlockDevice& device, Clock& clock, const FormatOptions& options);

}  // namespace tracklfs::lfs
