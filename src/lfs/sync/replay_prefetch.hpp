#pragma once

#include <set>

#include "lfs/store/store.hpp"

namespace tracklfs::lfs {

// Reads the inodes and index nodes that a replay will change, in the disk's order. Record by
// record, each would cost a seek.
class ReplayPrefetch {
 public:
  // After a crash with a larger cache, it enlarges this one beyond `cache_bytes`: the replay is
  // about to hold those blocks in any case.
  ReplayPrefetch(Store& store, uint64_t cache_bytes) : store_(store), cache_bytes_(cache_bytes) {}

  void want(InodeNumber inode, BlockIndex index = {});
  // Call it outside transactions. Damage is left for the replay to meet.
  void run();

 private:
  std::vector<Location> missing_blocks();

  Store& store_;
  const uint64_t cache_bytes_;
  std::set<std::pair<InodeNumber, BlockIndex>> places_;  // one for each lowest index node
};

}  // namespace tracklfs::lfs
