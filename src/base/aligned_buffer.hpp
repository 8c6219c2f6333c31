#pragma once

#include <cstdlib>
#include <memory>
#include <utility>

#include "base/bytes.hpp"

namespace lfs {

// Page-aligned memory, as direct I/O needs it. It starts out uninitialised.
class AlignedBuffer {
 public:
  AlignedBuffer() = default;
  explicit AlignedBuffer(size_t size);
  static AlignedBuffer zeroed(size_t size);

  AlignedBuffer(AlignedBuffer&& other) noexcept { *this = std::move(other); }
  AlignedBuffer& operator=(AlignedBuffer&& other) noexcept {
    memory_ = std::move(other.memory_);
    size_ = std::exchange(other.size_, 0);
    return *this;
  }

  size_t size() const { return size_; }
  MutableBytes bytes() { return {memory_.get(), size_}; }
  Bytes bytes() const { return {memory_.get(), size_}; }

 private:
  struct Free {
    void operator()(std::byte* memory) const { std::free(memory); }
  };

  std::unique_ptr<std::byte, Free> memory_;
  size_t size_ = 0;
};

}  // namespace lfs
