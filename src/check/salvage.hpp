// Searching the log for what its tables no longer say.
#pragma once

#include <functional>
#include <vector>

#include "base/progress.hpp"
#include "device/block_device.hpp"
#include "lfs/format/checkpoint.hpp"
#include "lfs/format/summary.hpp"
#include "lfs/format/usage.hpp"

namespace tracklfs::check {

struct LoggedCheckpoints {
  std::vector<lfs::CheckpointRecord> newest;  // the last few, the newest first
  bool superseded = false;                    // another volume has been made over this one since
  bool newest_is_lost = false;  // summaries show that there was a later one than these
};

// Whether `place` is where the record's copy in the log has its twin. Elsewhere it is a file's
// data.
using TwinTest = std::function<bool(const lfs::CheckpointRecord& record, Sector place)>;

// It reads the whole volume.
LoggedCheckpoints find_logged_checkpoints(device::BlockDevice& device, const lfs::Superblock& super,
                                          const TwinTest& is_twin, const Progress& progress);

// All that are intact, in address order, those behind a damaged one included.
std::vector<lfs::Summary> find_summaries(device::BlockDevice& device, const lfs::Superblock& super,
                                         Extent segment);

// The block at `sector` as it is, with zeros for what cannot be read.
lfs::Block read_unverified(device::BlockDevice& device, Sector sector);
std::vector<std::byte> read_unverified(device::BlockDevice& device, Extent extent);

// Empty segments that fill `range`: those that its summaries speak of, and new ones in between.
// None is longer than the volume has ever had, whatever a summary or the superblock says.
std::vector<lfs::SegmentEntry> find_segments(device::BlockDevice& device,
                                             const lfs::Superblock& super, Extent range,
                                             uint64_t longest_sectors, const Progress& progress);

}  // namespace tracklfs::check
