#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>

#include "base/clock.hpp"

namespace tracklfs::lfs {

// Wakes one waiting thread. A ring is remembered until the next wait, and ringing again is cheap.
class Signal {
 public:
  void ring() {
    if (!rung_.exchange(true)) {
      const std::lock_guard lock(mutex_);
      changed_.notify_all();
    }
  }

  void wait(std::optional<Duration> timeout) {
    std::unique_lock lock(mutex_);
    const auto is_rung = [this] { return rung_.load(); };
    if (timeout) {
      changed_.wait_for(lock, *timeout, is_rung);
    } else {
      changed_.wait(lock, is_rung);
    }
    rung_ = false;
  }

 private:
  std::atomic<bool> rung_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace tracklfs::lfs
