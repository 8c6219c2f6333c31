#pragma once

#include <set>

#include "lfs/store/store.hpp"

namespace tracklfs::lfs {

// Reads the inodes and index nodes that a replay will change, in the disk's order. Record by
// record, each would cost a seek.
class ReplayPrefetch {
 public:
  // Beyond `max_places`, the first blocks would leave the cache again.
  ReplayPrefetch(Store& store, uint64_t max_places) : store_(store), max_places_(max_places) {}

  void want(InodeNumber inode, BlockIndex index = {});
  // Call it outside transactions. Damage is left for the replay to meet.
  void run();

 private:
  std::vector<Location> missing_blocks();

  Store& store_;
  const uint64_t max_places_;
  std::set<std::pair<InodeNumber, BlockIndex>> places_;  // one for each lowest index node
};

}  // namespace tracklfs::lfs
