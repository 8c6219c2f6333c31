#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <utility>

#include "base/clock.hpp"

namespace tracklfs::check {

// Leaves three quarters of the disk's time to programs while they use it, and takes all when they
// do not. The scrub's own reads of metadata look like theirs, so it stops to listen before it gives
// way.
class ScrubPacer {
 public:
  static constexpr Duration kSlice = std::chrono::milliseconds(50);
  static constexpr Duration kListening = std::chrono::milliseconds(20);
  static constexpr Duration kMaxPause = std::chrono::milliseconds(500);

  ScrubPacer(Clock& clock, std::function<TimePoint()> last_use)
      : clock_(clock), last_use_(std::move(last_use)) {}

  // Between two reads.
  void give_way() {
    const TimePoint stopped = clock_.now();
    const Duration worked = stopped - slice_start_;
    if (worked < kSlice) {
      return;
    }
    if (const TimePoint used = last_use_(); used != known_use_) {
      known_use_ = used;
      clock_.sleep_for(kListening);
      if (last_use_() != used) {
        clock_.sleep_until(stopped + std::min(3 * worked, kMaxPause));
      }
    }
    slice_start_ = clock_.now();
  }

 private:
  Clock& clock_;
  const std::function<TimePoint()> last_use_;
  TimePoint known_use_ = last_use_();
  TimePoint slice_start_ = clock_.now();
};

}  // namespace tracklfs::check
