#include "cleaner/stuck_retrier.hpp"

namespace tracklfs::cleaner {

void StuckRetrier::retry_if_due(int64_t headroom) {
  static constexpr uint64_t kPagesPerRound = 64;
  const lfs::Space::Status space = volume_.segments().space();
  if (space.headroom < headroom && !stall_.is_progressing(space)) {
    stall_ = lfs::StallDetector(kFruitlessCheckpoints);
    volume_.backlog().retry_stuck_space();
    return;
  }
  if (next_page_ == 0) {
    if (volume_.clock().now() < next_sweep_) {
      return;
    }
    next_sweep_ = volume_.clock().now() + std::chrono::hours(1);
    if (!std::exchange(has_stuck_, false) && !volume_.backlog().has_unreadable_frees()) {
      return;
    }
  }
  volume_.backlog().retry_stuck_space(next_page_, kPagesPerRound);
  next_page_ += kPagesPerRound;
  if (next_page_ >= volume_.shape().usage_pages) {
    next_page_ = 0;
  }
}

}  // namespace tracklfs::cleaner
