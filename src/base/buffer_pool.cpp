#include "base/buffer_pool.hpp"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace tracklfs {
namespace {

constexpr auto kShrinkInterval = std::chrono::seconds(1);
// Lets buffers of different sizes take turns without being made anew.
constexpr uint64_t kPoolSlackBytes = 3 * kMiB;

// Eight sizes for each power of two.
size_t size_class_of(size_t size) {
  return round_up(size, std::bit_floor(size) / 8);
}

// In the heap, cached blocks would come to lie between the buffers, and keep their gaps resident.
std::byte* map_buffer(size_t size) {
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    return nullptr;
  }
  if (size % BufferPool::kHugePageBytes == 0) {
    madvise(memory, size, MADV_HUGEPAGE);
  }
  return static_cast<std::byte*>(memory);
}

}  // namespace

BufferPool& BufferPool::shared() {
  static BufferPool& pool = *new BufferPool;  // outlives static and thread-local buffers
  return pool;
}

std::byte* BufferPool::take(size_t size) {
  size = size_class_of(size);
  const std::lock_guard lock(mutex_);
  std::byte* memory = nullptr;
  const auto spare = std::ranges::find(spares_.rbegin(), spares_.rend(), size, &Spare::size);
  if (spare != spares_.rend()) {
    memory = spare->memory;
    usage_.spare_bytes -= size;
    spares_.erase(std::next(spare).base());
  } else {
    const uint64_t needed = usage_.used_bytes + size;
    while (needed + usage_.spare_bytes > std::max(max_used_bytes_, needed) + kPoolSlackBytes) {
      free_oldest();
    }
    memory = map_buffer(size);
  }
  usage_.used_bytes += memory != nullptr ? size : 0;
  max_used_bytes_ = std::max(max_used_bytes_, usage_.used_bytes);
  usage_.peak_bytes = std::max(usage_.peak_bytes, usage_.used_bytes + usage_.spare_bytes);
  return memory;
}

void BufferPool::give_back(std::byte* memory, size_t size) noexcept {
  size = size_class_of(size);
  const std::lock_guard lock(mutex_);
  usage_.used_bytes -= size;
  try {
    spares_.push_back({memory, size});
    usage_.spare_bytes += size;
  } catch (const std::bad_alloc&) {
    munmap(memory, size);
  }
  if (std::exchange(shrinker_sleeps_, false)) {
    first_spare_.notify_one();
  }
}

void BufferPool::free_oldest() {
  munmap(spares_.front().memory, spares_.front().size);
  usage_.spare_bytes -= spares_.front().size;
  spares_.pop_front();
}

void BufferPool::shrink_when_idle(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    shrinker_sleeps_ = spares_.empty();
    first_spare_.wait(lock, stop, [this] { return !shrinker_sleeps_; });
    for (Spare& spare : spares_) {
      spare.stale = true;
    }
    first_spare_.wait_for(lock, stop, kShrinkInterval, [] { return false; });
    const bool has_stale = !spares_.empty() && spares_.front().stale;
    while (!spares_.empty() && spares_.front().stale) {
      free_oldest();
    }
    if (has_stale && spares_.empty()) {
      max_used_bytes_ = usage_.used_bytes;
      lock.unlock();
      malloc_trim(0);
      lock.lock();
    }
  }
}

BufferUsage BufferPool::usage() {
  const std::lock_guard lock(mutex_);
  return usage_;
}

void BufferPool::reset() {
  const std::lock_guard lock(mutex_);
  while (!spares_.empty()) {
    free_oldest();
  }
  usage_.peak_bytes = max_used_bytes_ = usage_.used_bytes;
}

}  // namespace tracklfs
