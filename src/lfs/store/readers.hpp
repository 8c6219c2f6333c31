#pragma once

#include <array>
#include <condition_variable>
#include <mutex>

#include "lfs/format/pointer.hpp"

namespace tracklfs::lfs {

// Counts the threads that are reading the disk outside the store's lock, by the generation in which
// they looked up their blocks. At most two generations have any. Safe from any thread.
class Readers {
 public:
  void enter(Generation generation) {
    const std::lock_guard lock(mutex_);
    ++counts_[generation % 2];
  }
  void leave(Generation generation) {
    const std::lock_guard lock(mutex_);
    if (--counts_[generation % 2] == 0) {
      all_left_.notify_all();
    }
  }
  void wait_until_gone(Generation generation) {
    std::unique_lock lock(mutex_);
    all_left_.wait(lock, [&] { return counts_[generation % 2] == 0; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable all_left_;
  std::array<uint64_t, 2> counts_{};
};

}  // namespace tracklfs::lfs
