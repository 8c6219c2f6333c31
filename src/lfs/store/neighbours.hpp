#pragma once

#include <array>
#include <memory>

#include "lfs/store/transaction.hpp"

namespace tracklfs::lfs {

// The blocks to read in one request with a missed one, in the disk's order. That read counts as
// under way while this lives.
struct NeighbourRead {
  uint64_t cell;
  std::vector<Location> blocks;
};
using NeighbourReadRef = std::shared_ptr<const NeighbourRead>;

// Chooses the blocks to read along with one that a tree has missed.
//
// A checkpoint writes a tree's changed blocks in order, so those beside the missed one on the disk
// are near it in the tree, however old the file is. Their pointers are under the same grandparent,
// and say which are live. So one seek fetches hundreds, and no dead block takes memory.
//
// That pays only if they stay until they are used. So the cache must have free room, or be able to
// hold the whole tree; and beyond one cacheful, only a little is fetched for each transaction.
// Threads that miss at once do not read the same place twice, or take much memory between them.
class NeighbourChooser {
 public:
  explicit NeighbourChooser(uint64_t cache_blocks)
      : credit_(cache_blocks * kTransactionsPerBlock) {}

  void note_transaction() { ++credit_; }
  // Before the transaction is undone. Null if the missed block is best read alone.
  NeighbourReadRef choose(const Transaction& tx, const Miss& miss, uint64_t cache_blocks,
                          uint64_t free_blocks);
  // A drive takes seconds over a bad sector, and each miss near it would meet it again.
  void note_failure() { misses_to_skip_ = kMissesSkippedAfterFailure; }

 private:
  static constexpr uint64_t kTransactionsPerBlock = 4;
  static constexpr uint64_t kMissesSkippedAfterFailure = 1024;

  bool has_missed_before(const WideRoot& root, unsigned level);
  bool may_begin(uint64_t cell, uint64_t cache_blocks);

  uint64_t credit_;  // in transactions
  uint64_t misses_to_skip_ = 0;
  std::array<uint32_t, 256> missed_trees_{};  // hashes
  std::vector<std::weak_ptr<const NeighbourRead>> under_way_;
};

}  // namespace tracklfs::lfs
