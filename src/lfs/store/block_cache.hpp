#pragma once

#include <array>
#include <list>
#include <memory>
#include <unordered_map>

#include "lfs/format/pointer.hpp"

namespace tracklfs::lfs {

using BlockRef = std::shared_ptr<const Block>;

// Data is the level 0 of regular files. Everything else is metadata.
enum class Content : uint8_t { kData, kMetadata };

// Uninitialised.
inline std::shared_ptr<Block> allocate_block() {
  return std::make_shared_for_overwrite<Block>();
}

// Stored blocks, by address. They never change. One that is referred to from elsewhere stays, so
// a block that is still on its way to the disk can always be found here.
class BlockCache {
 public:
  // Null if it is not here.
  const BlockRef* find(const Location& location);
  void put(const Location& location, BlockRef block, Content content);
  void erase(Sector sector);

  // Drops the least recently used. The kernel caches data too, so data goes first.
  void shrink_to(size_t blocks);
  size_t size() const { return by_sector_.size(); }

 private:
  struct Entry {
    Location location;
    Content content;
    BlockRef block;
  };
  using Queue = std::list<Entry>;  // the most recently used first

  Queue& queue_of(Content content) { return queues_[static_cast<size_t>(content)]; }
  bool evict_from(Queue& queue);

  std::array<Queue, 2> queues_;
  std::unordered_map<uint64_t, Queue::iterator> by_sector_;
};

}  // namespace tracklfs::lfs
