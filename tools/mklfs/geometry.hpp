#pragma once

#include "base/progress.hpp"
#include "device/block_device.hpp"
#include "geom/doubt.hpp"
#include "geom/track_map.hpp"
#include "lfs/format/superblock.hpp"

namespace tracklfs::mklfs {

// What is known of a drive's tracks.
struct DriveGeometry {
  geom::TrackMap tracks;
  bool rotating = false;
  Duration remaining{};  // about how long probing the rest would take; zero if unknown
  geom::Doubt doubt = geom::Doubt::kNone;  // if the probe saw no rotation
};

// `geometry` is "auto", "none" or a profile's path. It only reads, and warns of what it meets.
DriveGeometry learn_geometry(device::BlockDevice& device, const std::string& geometry,
                             Duration probe_time, const Progress& progress);

// Warns of each drive under a new volume whose commits were quicker than its rotation allows, or
// whose rotation the probe missed.
void compare_commits_with_rotation(device::BlockDevice& device, const lfs::Superblock& super,
                                   std::span<const std::string> drives,
                                   std::span<const DriveGeometry> geometries);

}  // namespace tracklfs::mklfs
