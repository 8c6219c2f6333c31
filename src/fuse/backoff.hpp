#pragma once

#include <algorithm>

namespace tracklfs::fuse {

// Passes over twice as many chances to try something after each failure.
class Backoff {
 public:
  explicit Backoff(unsigned most_skipped) : most_skipped_(most_skipped) {}

  // Counts a chance.
  bool is_due() {
    if (to_skip_ == 0) {
      return true;
    }
    --to_skip_;
    return false;
  }

  void note_failure() {
    to_skip_ = next_skip_;
    next_skip_ = std::min(2 * next_skip_ + 1, most_skipped_);
  }
  void note_success() {
    to_skip_ = 0;
    next_skip_ /= 4;
  }

 private:
  unsigned most_skipped_;
  unsigned to_skip_ = 0;
  unsigned next_skip_ = 0;
};

}  // namespace tracklfs::fuse
