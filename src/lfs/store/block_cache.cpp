#include "lfs/store/block_cache.hpp"

namespace tracklfs::lfs {

const BlockRef* BlockCache::find(const Location& location) {
  const auto found = by_sector_.find(location.start().value);
  if (found == by_sector_.end() || found->second->location != location) {
    return nullptr;
  }
  Queue& queue = queue_of(found->second->content);
  queue.splice(queue.begin(), queue, found->second);
  return &found->second->block;
}

void BlockCache::put(const Location& location, BlockRef block, Content content) {
  erase(location.start());
  Queue& queue = queue_of(content);
  queue.push_front({location, content, std::move(block)});
  by_sector_.emplace(location.start().value, queue.begin());
}

void BlockCache::erase(Sector sector) {
  if (const auto found = by_sector_.find(sector.value); found != by_sector_.end()) {
    queue_of(found->second->content).erase(found->second);
    by_sector_.erase(found);
  }
}

bool BlockCache::evict_from(Queue& queue) {
  static constexpr size_t kMaxPinnedPassed = 16;
  for (size_t passed = 0; passed < std::min(kMaxPinnedPassed, queue.size()); ++passed) {
    if (queue.back().block.use_count() == 1) {
      erase(queue.back().location.start());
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
