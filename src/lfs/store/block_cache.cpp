#include "lfs/store/block_cache.hpp"

namespace tracklfs::lfs {

const BlockRef* BlockCache::find(const Location& location) {
  const auto found = by_sector_.find(location.start().value);
  if (found == by_sector_.end()) {
    BlockRef block = idle_.find(location);
    return block ? &insert(location, std::move(block), Content::kMetadata) : nullptr;
  }
  if (found->second->location != location) {
    return nullptr;
  }
  Queue& queue = queue_of(found->second->content);
  queue.splice(queue.begin(), queue, found->second);
  return &found->second->block;
}

bool BlockCache::holds(const Location& location) {
  const auto found = by_sector_.find(location.start().value);
  return found != by_sector_.end() ? found->second->location == location
                                   : idle_.find(location) != nullptr;
}

const BlockRef& BlockCache::insert(const Location& location, BlockRef block, Content content) {
  Queue& queue = queue_of(content);
  queue.push_front({location, content, std::move(block)});
  by_sector_.emplace(location.start().value, queue.begin());
  return queue.front().block;
}

void BlockCache::put(const Location& location, BlockRef block, Content content) {
  erase(location.start());
  insert(location, std::move(block), content);
}

void BlockCache::erase(Sector sector) {
  idle_.erase(sector);
  if (const auto found = by_sector_.find(sector.value); found != by_sector_.end()) {
    queue_of(found->second->content).erase(found->second);
    by_sector_.erase(found);
  }
}

bool BlockCache::evict_from(Queue& queue) {
  static constexpr size_t kMaxPinnedPassed = 16;
  for (size_t passed = 0; passed < std::min(kMaxPinnedPassed, queue.size()); ++passed) {
    if (const Entry& oldest = queue.back(); oldest.block.use_count() == 1) {
      if (oldest.content == Content::kMetadata) {
        idle_.put(oldest.location, *oldest.block);
      }
      by_sector_.erase(oldest.location.start().value);
      queue.pop_back();
      return true;
    }
    queue.splice(queue.begin(), queue, std::prev(queue.end()));
  }
  return false;
}

void BlockCache::shrink_to(size_t blocks) {
  Queue& data = queue_of(Content::kData);
  Queue& metadata = queue_of(Content::kMetadata);
  while (size() > blocks) {
    const bool evicted = (data.size() > blocks / 8 && evict_from(data)) ||
                         (metadata.size() > blocks / 2 && evict_from(metadata)) || evict_from(data);
    if (!evicted) {
      return;
    }
  }
}

}  // namespace tracklfs::lfs
