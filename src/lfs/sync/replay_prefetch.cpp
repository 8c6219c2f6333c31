#include "lfs/sync/replay_prefetch.hpp"

#include <algorithm>

#include "lfs/limits.hpp"
#include "lfs/store/tree.hpp"
#include "lfs/tables/inode_table.hpp"

namespace tracklfs::lfs {

void ReplayPrefetch::want(InodeNumber inode, BlockIndex index) {
  if (places_.size() < Limits::kMaxReplayedBlocks) {
    places_.emplace(inode, BlockIndex{round_down(index.value, blocks_under(1))});
  }
}

// The next block on the way to each place. Places that need no more are dropped.
std::vector<Location> ReplayPrefetch::missing_blocks() {
  std::vector<Location> missing;
  store_.transact([&](const Transaction& tx) {
    std::erase_if(places_, [&](const auto& place) {
      try {
        if (const Inode* inode = InodeReader(tx).find(place.first)) {
          TreeReader(tx, inode->contents).find(place.second);
        }
      } catch (const Miss& miss) {
        missing.push_back(miss.blocks.front());
        return false;
      } catch (const Error&) {
        return true;
      }
      return true;
    });
  });
  std::ranges::sort(missing, {}, &Location::start);
  missing.erase(std::ranges::unique(missing).begin(), missing.end());
  return missing;
}

void ReplayPrefetch::run() {
  static constexpr size_t kBlocksAtOnce = 128;
  uint64_t fetched_bytes = 0;
  // Each pass goes one level down the inode table, or down a file.
  for (unsigned pass = 0; pass <= 2 * kMaxLevel && !places_.empty(); ++pass) {
    const std::vector<Location> missing = missing_blocks();
    fetched_bytes += missing.size() * kBlockBytes;
    store_.resize_cache(std::max(cache_bytes_, fetched_bytes + fetched_bytes / 8));
    for (std::span rest(missing); !rest.empty();) {
      const std::span part = rest.first(std::min(rest.size(), kBlocksAtOnce));
      rest = rest.subspan(part.size());
      bool asked = false;
      const bool all_read = store_.transact([&](const Transaction& tx) {
        if (!std::exchange(asked, true)) {
          throw Miss{{part.begin(), part.end()}};
        }
        return std::ranges::all_of(part,
                                   [&](const Location& each) { return tx.find(each) != nullptr; });
      });
      if (!all_read) {
        return;  // a failing drive takes long over each try
      }
    }
  }
}

}  // namespace tracklfs::lfs
