// The steps of defragmenting, whether an administrator asks for it or the volume is idle.
#pragma once

#include "lfs/volume.hpp"

namespace tracklfs::maintenance {

// A file is judged, and rewritten or not, a stretch at a time.
inline constexpr uint64_t kSegmentsPerStretch = 4;
// Reading a scattered stretch takes a seek for each block, and writers may be waiting.
inline constexpr uint64_t kBlocksMovedAtOnce = 64;

// As they are stored.
uint64_t bytes_in(std::span<const lfs::LiveBlock> blocks);
bool is_scattered(std::span<const lfs::LiveBlock> stretch, uint64_t segment_blocks);

// What now stands in these blocks' places, since cleaning may have moved them.
std::vector<lfs::LiveBlock> find_again(lfs::Volume& volume, std::span<const lfs::LiveBlock> blocks);

// Moves them behind the last block of their file, and returns their bytes. The caller holds the
// upkeep mutex, and has found the volume writable.
uint64_t move_in_order(lfs::Volume& volume, std::vector<lfs::LiveBlock> blocks, int64_t floor);

}  // namespace tracklfs::maintenance
