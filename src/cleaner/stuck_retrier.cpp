#include "cleaner/stuck_retrier.hpp"

#include "lfs/stuck_space.hpp"

namespace lfs {

void StuckRetrier::retry_if_due(int64_t headroom) {
  static constexpr uint64_t kPagesPerRound = 64;
  Parts& parts = volume_.parts();
  const auto [space, has_deferred] = parts.store.transact(
      [&] { return std::pair(parts.space.gauge(), parts.store.deferred_graveyard_entries() > 0); });
  if (space.headroom < headroom && !stall_.lasts(space)) {
    stall_ = Patience(kFruitlessCheckpoints);
    retry_stuck_space(volume_);
    return;
  }
  if (next_page_ == 0) {
    if (parts.clock.now() < next_sweep_) {
      return;
    }
    next_sweep_ = parts.clock.now() + std::chrono::hours(1);
    if (!std::exchange(has_stuck_, false) && !has_deferred) {
      return;
    }
  }
  retry_stuck_space(volume_, next_page_, kPagesPerRound);
  next_page_ += kPagesPerRound;
  if (next_page_ >= parts.super.usage_pages()) {
    next_page_ = 0;
  }
}

}  // namespace lfs
