#include "lfs/io/buffer_pool.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace lfs {
namespace {

constexpr size_t kPooledUnitBytes = 128 * kKiB;
constexpr size_t kMostSpareBuffers = 4;

}  // namespace

AlignedBuffer BufferPool::take(size_t size) {
  if (size < kPooledUnitBytes) {
    return AlignedBuffer(size);
  }
  const std::lock_guard lock(mutex_);
  const auto fitting = std::ranges::find_if(spare_, [&](const AlignedBuffer& buffer) {
    return buffer.size() >= size && buffer.size() <= 2 * size;
  });
  if (fitting == spare_.end()) {
    return AlignedBuffer(round_up(size, kPooledUnitBytes));
  }
  AlignedBuffer buffer = std::move(*fitting);
  spare_.erase(fitting);
  return buffer;
}

void BufferPool::give_back(AlignedBuffer buffer) {
  if (buffer.size() < kPooledUnitBytes) {
    return;
  }
  const std::lock_guard lock(mutex_);
  if (spare_.size() == kMostSpareBuffers) {
    spare_.erase(spare_.begin());
  }
  spare_.push_back(std::move(buffer));
}

}  // namespace lfs
