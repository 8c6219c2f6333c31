// Gives live blocks new places. A move is not journalled: the old copy stays until a checkpoint
// holds the new one, so a crash merely undoes it.
#pragma once

#include <functional>

#include "lfs/upkeep/live_block.hpp"
#include "lfs/volume.hpp"

namespace lfs {

// Where a block of data goes. Called inside a transaction. Metadata goes to the next checkpoint.
using HeadChooser = std::function<HeadId(const LiveBlock&)>;

// Moves, in order, those that are intact and still live, and returns how many. It stops early
// rather than take Space::cleaner_headroom() below `floor`. The caller holds Parts::upkeep, and has
// found the volume writable.
uint64_t move_blocks(Volume& volume, std::span<const LiveBlock> blocks, const HeadChooser& head_for,
                     int64_t floor);

}  // namespace lfs
