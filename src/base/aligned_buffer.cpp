#include "base/aligned_buffer.hpp"

#include <new>

#include "base/buffer_pool.hpp"

namespace tracklfs {

AlignedBuffer::AlignedBuffer(size_t size)
    : memory_(size >= BufferPool::kSmallestBytes ? BufferPool::shared().take(size)
                                                 : static_cast<std::byte*>(std::aligned_alloc(
                                                       kBlockBytes, round_up(size, kBlockBytes)))),
      size_(size) {
  if (memory_ == nullptr && size > 0) {
    throw std::bad_alloc();
  }
}

AlignedBuffer::~AlignedBuffer() {
  if (size_ >= BufferPool::kSmallestBytes) {
    BufferPool::shared().give_back(memory_, size_);
  } else {
    std::free(memory_);
  }
}

AlignedBuffer AlignedBuffer::zeroed(size_t size) {
  AlignedBuffer buffer(size);
  zero_bytes(buffer.bytes());
  return buffer;
}

}  // namespace tracklfs
