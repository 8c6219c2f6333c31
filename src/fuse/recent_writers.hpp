#pragma once

#include <array>
#include <atomic>

#include "base/units.hpp"

namespace tracklfs::fuse {

// Which thread wrote to a file last, for a few recent files. Safe from any thread.
class RecentWriters {
 public:
  void note(InodeNumber file, uint32_t thread) {
    slots_[file.value % slots_.size()].store(tag(file, thread), std::memory_order_relaxed);
  }
  bool wrote_last(InodeNumber file, uint32_t thread) const {
    return slots_[file.value % slots_.size()].load(std::memory_order_relaxed) == tag(file, thread);
  }

 private:
  static uint64_t tag(InodeNumber file, uint32_t thread) { return file.value << 32 | thread; }

  std::array<std::atomic<uint64_t>, 1024> slots_{};
};

}  // namespace tracklfs::fuse
