// The memory behind large AlignedBuffers. A fresh buffer costs a page fault for every block, so
// those that are given back are kept for reuse. Spare buffers never add more than a little to the
// most that has been in use at once. Safe from any thread.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <stop_token>

#include "base/units.hpp"

namespace tracklfs {

struct BufferUsage {
  uint64_t used_bytes = 0;
  uint64_t spare_bytes = 0;
  uint64_t peak_bytes = 0;  // of the two together
};

class BufferPool {
 public:
  static constexpr size_t kSmallestBytes = 128 * kKiB;
  // Multiples of this ask for huge pages. A device takes only so many scattered pages in a request.
  static constexpr size_t kHugePageBytes = 2 * kMiB;

  // The process has one, so that a buffer which one layer has done with serves the next.
  static BufferPool& shared();

  // Page-aligned, or null if memory is short.
  std::byte* take(size_t size);
  void give_back(std::byte* memory, size_t size) noexcept;

  // Until it is stopped, returns the buffers that have lain unused for a second or two to the
  // system, and with the last of them the heap's free pages. While there are none it does not wake.
  void shrink_when_idle(const std::stop_token& stop);

  BufferUsage usage();
  // Frees the spare buffers, and starts the peak afresh.
  void reset();

 private:
  struct Spare {
    std::byte* memory;
    size_t size;
    bool stale = false;  // it has been here since the last look
  };

  BufferPool() = default;
  void free_oldest();

  std::mutex mutex_;
  std::condition_variable_any first_spare_;
  bool shrinker_sleeps_ = false;
  std::deque<Spare> spares_;  // the oldest first
  BufferUsage usage_;
  uint64_t max_used_bytes_ = 0;
};

}  // namespace tracklfs
