#include "lfs/io/window_cache.hpp"

#include <algorithm>
#include <utility>

namespace tracklfs::lfs {
namespace {

// Spent windows serve only the requests that the kernel sends out of order.
constexpr uint64_t kMaxSpentBytes = 32 * kMiB;
// For metadata, small files and sending.
constexpr uint64_t kBytesBeyondDemand = 64 * kMiB;
// The one being read and the one behind it stay, however small the budget.
constexpr size_t kMinWindows = 2;

}  // namespace

WindowCache::Index::iterator WindowCache::first_reaching(Sector sector) {
  return by_start_.lower_bound(sector - std::min(sector.value, longest_sectors_));
}

WindowCache::Index::iterator WindowCache::place_of(const ReadWindow& window) {
  const auto [first, end] = by_start_.equal_range(window.extent().start);
  const auto found = std::find_if(
      first, end, [&](const auto& place) { return place.second->window.get() == &window; });
  return found == end ? by_start_.end() : found;
}

const WindowCache::Entry* WindowCache::touch(Extent extent) {
  const auto first = first_reaching(extent.start);
  for (auto place = by_start_.upper_bound(extent.start); place != first;) {
    if (const Queue::iterator entry = (--place)->second; entry->window->holds(extent)) {
      Queue& queue = entry->spent ? spent_ : unread_;
      queue.splice(queue.begin(), queue, entry);
      entry->used = true;
      return &*entry;
    }
  }
  return nullptr;
}

WindowRef WindowCache::find(Extent extent) {
  const std::lock_guard lock(mutex_);
  const Entry* entry = touch(extent);
  return entry != nullptr ? entry->window : nullptr;
}

bool WindowCache::holds(Extent extent) {
  const std::lock_guard lock(mutex_);
  return touch(extent) != nullptr;
}

void WindowCache::keep(WindowRef window, Group group) {
  Queue dropped;
  const std::lock_guard lock(mutex_);
  const Extent extent = window->extent();
  Queue added{{std::move(window), group}};
  by_start_.emplace(extent.start, added.begin());
  bytes_ += added.front().window->memory_bytes();
  unread_.splice(unread_.begin(), added);
  longest_sectors_ = std::max(longest_sectors_, extent.sectors);
  if (by_start_.size() == 1) {
    first_window_.ring();
  }
  trim(dropped);
}

void WindowCache::trim(Queue& dropped) {
  const uint64_t limit = std::min(budget_bytes_, 2 * demand_bytes_ + kBytesBeyondDemand);
  while ((bytes_ > limit || spent_bytes_ > kMaxSpentBytes) && by_start_.size() > kMinWindows) {
    drop(place_of(*(spent_.empty() ? unread_ : spent_).back().window), dropped);
  }
}

void WindowCache::mark_spent(Queue::iterator entry) {
  if (!entry->spent) {
    entry->spent = true;
    spent_bytes_ += entry->window->memory_bytes();
    spent_.splice(spent_.begin(), unread_, entry);
  }
}

void WindowCache::spend(const ReadWindow& window) {
  Queue dropped;
  const std::lock_guard lock(mutex_);
  if (const auto place = place_of(window); place != by_start_.end()) {
    mark_spent(place->second);
    trim(dropped);
  }
}

void WindowCache::spend(Group group) {
  const std::lock_guard lock(mutex_);
  for (const auto& [start, entry] : by_start_) {
    if (entry->group == group) {
      mark_spent(entry);
    }
  }
}

void WindowCache::forget(Extent extent) {
  Queue dropped;
  const std::lock_guard lock(mutex_);
  for (auto place = first_reaching(extent.start);
       place != by_start_.end() && place->first < extent.end();) {
    place =
        place->second->window->extent().overlaps(extent) ? drop(place, dropped) : std::next(place);
  }
}

void WindowCache::drop_unused() {
  Queue dropped;
  const std::lock_guard lock(mutex_);
  for (auto place = by_start_.begin(); place != by_start_.end();) {
    Entry& entry = *place->second;
    const bool goes = !std::exchange(entry.used, false) && (entry.spent || demand_bytes_ == 0);
    place = goes ? drop(place, dropped) : std::next(place);
  }
  trim(dropped);
}

WindowCache::Index::iterator WindowCache::drop(Index::iterator place, Queue& dropped) {
  const Queue::iterator entry = place->second;
  const uint64_t bytes = entry->window->memory_bytes();
  bytes_ -= bytes;
  spent_bytes_ -= entry->spent ? bytes : 0;
  dropped.splice(dropped.end(), entry->spent ? spent_ : unread_, entry);
  return by_start_.erase(place);
}

}  // namespace tracklfs::lfs
