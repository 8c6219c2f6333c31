#pragma once

#include <cstdlib>
#include <memory>
#include <utility>

#include "base/bytes.hpp"

namespace tracklfs {

// Page-aligned memory, as direct I/O needs it. It starts out uninitialised. Large buffers come
// from the BufferPool, so making one for each request is cheap.
class AlignedBuffer {
 public:
  AlignedBuffer() = default;
  explicit AlignedBuffer(size_t size);
  static AlignedBuffer zeroed(size_t size);

  AlignedBuffer(AlignedBuffer&& other) noexcept
      : memory_(std::exchange(other.memory_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  AlignedBuffer& operator=(AlignedBuffer&& other) noexcept {
    AlignedBuffer previous(std::move(other));
    std::swap(memory_, previous.memory_);
    std::swap(size_, previous.size_);
    return *this;
  }
  ~AlignedBuffer();

  size_t size() const { return size_; }
  MutableBytes bytes() { return {memory_, size_}; }
  Bytes bytes() const { return {memory_, size_}; }

 private:
  std::byte* memory_ = nullptr;
  size_t size_ = 0;
};

}  // namespace tracklfs
