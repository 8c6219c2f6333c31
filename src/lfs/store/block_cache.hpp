#pragma once

#include <array>
#include <list>
#include <memory>
#include <unordered_map>

#include "lfs/format/pointer.hpp"
#include "lfs/store/idle_cache.hpp"

namespace tracklfs::lfs {

using BlockRef = std::shared_ptr<const Block>;

// Data is the level 0 of regular files. Everything else is metadata.
enum class Content : uint8_t { kData, kMetadata };

// Uninitialised.
inline std::shared_ptr<Block> allocate_block() {
  return std::make_shared_for_overwrite<Block>();
}

// Stored blocks, by address. They never change. One that is referred to from elsewhere stays, so
// a block that is still on its way to the disk can always be found here. Metadata that has to
// leave goes on to the idle cache, and comes back from there unnoticed.
class BlockCache {
 public:
  explicit BlockCache(uint64_t idle_bytes) : idle_(idle_bytes) {}

  // Null if it is not here.
  const BlockRef* find(const Location& location);
  // The same question, without counting as a use.
  bool holds(const Location& location);
  void put(const Location& location, BlockRef block, Content content);
  void erase(Sector sector);

  // Drops the least recently used. The kernel caches data too, so data goes first.
  void shrink_to(size_t blocks);
  size_t size() const { return by_sector_.size(); }
  const IdleCache& idle() const { return idle_; }

 private:
  struct Entry {
    Location location;
    Content content;
    BlockRef block;
  };
  using Queue = std::list<Entry>;  // the most recently used first

  Queue& queue_of(Content content) { return queues_[static_cast<size_t>(content)]; }
  const BlockRef& insert(const Location& location, BlockRef block, Content content);
  bool evict_from(Queue& queue);

  std::array<Queue, 2> queues_;
  std::unordered_map<uint64_t, Queue::iterator> by_sector_;
  IdleCache idle_;
};

}  // namespace tracklfs::lfs
