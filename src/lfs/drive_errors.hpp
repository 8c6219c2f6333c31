#pragma once

#include <mutex>
#include <set>

#include "lfs/format/checkpoint.hpp"

namespace tracklfs::lfs {

// How often the device has given a block back wrong or not at all. Unlike damage, this outlasts
// repairs: it says whether the drive can be trusted. Every checkpoint stores it. An array keeps
// counts for each member instead. Safe from any thread.
class DriveErrors {
 public:
  explicit DriveErrors(const DriveErrorCounts& stored) : counts_(stored) {}

  // A program may try one bad block any number of times, so it counts once while this lives.
  void count_read_error(Sector block) {
    const std::lock_guard lock(mutex_);
    if (counted_.size() >= kMaxRemembered) {
      counted_.clear();
    }
    counts_.read_errors += counted_.insert(block).second ? 1 : 0;
  }

  void count_repairs(uint64_t blocks) {
    const std::lock_guard lock(mutex_);
    counts_.repaired_blocks += blocks;
  }

  DriveErrorCounts counts() const {
    const std::lock_guard lock(mutex_);
    return counts_;
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    counts_ = {};
  }

 private:
  static constexpr size_t kMaxRemembered = 65536;

  mutable std::mutex mutex_;
  DriveErrorCounts counts_;
  std::set<Sector> counted_;
};

}  // namespace tracklfs::lfs
