#pragma once

#include <mutex>
#include <vector>

#include "base/aligned_buffer.hpp"

namespace lfs {

// Keeps a few large buffers, because fresh ones cost a page fault for every block. Safe from any
// thread.
class BufferPool {
 public:
  // At least `size` bytes.
  AlignedBuffer take(size_t size);
  void give_back(AlignedBuffer buffer);

 private:
  std::mutex mutex_;
  std::vector<AlignedBuffer> spare_;
};

}  // namespace lfs
