// Where the satellites' sectors lie round the platter. Like the skip model, it affects only speed.
#pragma once

#include "journal/aimer.hpp"

namespace tracklfs::journal {

inline constexpr size_t kMaxTracksInASatellite = 15;

// The measured tracks of each satellite, in address order. Angles count from the end of the first
// satellite's first block of commits. A satellite without tracks takes no commits.
using SatelliteMap = std::vector<std::vector<RegionTrack>>;

// It has no tracks if the block is unreadable, damaged, foreign or of another version.
SatelliteMap load_satellite_map(device::BlockDevice& device, const RegionLayout& layout);
void store_satellite_map(device::BlockDevice& device, const RegionLayout& layout,
                         const SatelliteMap& map);

}  // namespace tracklfs::journal
