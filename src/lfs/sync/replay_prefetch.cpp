#include "lfs/sync/replay_prefetch.hpp"

#include <algorithm>

#include "lfs/store/tree.hpp"
#include "lfs/tables/inode_table.hpp"

namespace lfs {

void ReplayPrefetch::want(InodeNumber inode, BlockIndex index) {
  if (places_.size() < most_places_) {
    places_.emplace(inode, BlockIndex{round_down(index.value, blocks_under(1))});
  }
}

// The next block on the way to each place. Places that need no more are dropped.
std::vector<Pointer> ReplayPrefetch::missing_blocks() {
  std::vector<Pointer> missing;
  store_.transact([&] {
    std::erase_if(places_, [&](const auto& place) {
      try {
        if (const Inode* inode = InodeTable(store_).find(place.first)) {
          TreeReader(store_, inode->contents).find(place.second);
        }
      } catch (const Miss& miss) {
        missing.push_back(miss.pointers.front());
        return false;
      } catch (const Error&) {
        return true;
      }
      return true;
    });
  });
  std::ranges::sort(missing, {}, &Pointer::sector);
  missing.erase(std::ranges::unique(missing).begin(), missing.end());
  return missing;
}

void ReplayPrefetch::run() {
  static constexpr size_t kBlocksAtOnce = 128;
  // Each pass goes one level down the inode table, or down a file.
  for (unsigned pass = 0; pass <= 2 * kMaxLevel && !places_.empty(); ++pass) {
    const std::vector<Pointer> missing = missing_blocks();
    for (std::span rest(missing); !rest.empty();) {
      const std::span part = rest.first(std::min(rest.size(), kBlocksAtOnce));
      rest = rest.subspan(part.size());
      bool asked = false;
      const bool all_read = store_.transact([&] {
        if (!std::exchange(asked, true)) {
          throw Miss{{part.begin(), part.end()}};
        }
        return std::ranges::all_of(
            part, [&](const Pointer& each) { return store_.find(each) != nullptr; });
      });
      if (!all_read) {
        return;  // a failing drive takes long over each try
      }
    }
  }
}

}  // namespace lfs
