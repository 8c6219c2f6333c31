// Searching the log for what its tables no longer say.
#pragma once

#include <vector>

#include "base/progress.hpp"
#include "device/block_device.hpp"
#include "lfs/format/checkpoint.hpp"
#include "lfs/format/usage.hpp"

namespace tracklfs::check {

// The last few checkpoint records in the log, the newest first. It reads the whole volume.
std::vector<lfs::CheckpointRecord> find_logged_checkpoints(device::BlockDevice& device,
                                                           const lfs::Superblock& super,
                                                           const Progress& progress);

// Empty segments that fill `range`: those that its summaries speak of, and new ones in between.
// A summary that speaks of one longer than the volume has ever had is not believed.
std::vector<lfs::SegmentEntry> find_segments(device::BlockDevice& device,
                                             const lfs::Superblock& super, Extent range,
                                             uint64_t longest_sectors, const Progress& progress);

}  // namespace tracklfs::check
