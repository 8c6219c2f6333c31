// Stacks of block names, which share one table. Each snapshot has its held list there: the blocks
// that are dead to the live files, and of which it is the newest holder.
#pragma once

#include <optional>

#include "lfs/format/snapshot.hpp"
#include "lfs/store/transaction.hpp"

namespace tracklfs::lfs {

// A list is known by its newest block.
using RunListId = BlockIndex;

// Blocks that have been freed, and whose forwards are yet to be dropped.
inline constexpr RunListId kStaleForwards{0};

constexpr RunListId held_list_of(size_t slot) {
  return {slot + 1};
}

// Null for an empty list. Throws EIO for a block that is malformed.
const RunListBlock* read_run_list(const Transaction& tx, BlockIndex index);

void push_run(Transaction& tx, RunListId list, const BlockRun& run);

// Takes up to `most` blocks of the last run.
std::optional<BlockRun> pop_run(Transaction& tx, RunListId list, uint8_t most);

}  // namespace tracklfs::lfs
