#pragma once

#include "lfs/log/stall_detector.hpp"
#include "lfs/volume.hpp"

namespace tracklfs::cleaner {

// Decides when stuck space gets another try. A drive takes seconds over each bad sector, so that is
// once an hour while damage is being met, and otherwise only before a writer would be refused.
class StuckRetrier {
 public:
  explicit StuckRetrier(lfs::Volume& volume) : volume_(volume) {}

  // Before each round of cleaning, with the headroom that a waiting writer needs, or 0.
  void retry_if_due(int64_t headroom);
  void note_stuck() { has_stuck_ = true; }

 private:
  // Far fewer than a writer waits for.
  static constexpr lfs::Generation kFruitlessCheckpoints = 3;

  lfs::Volume& volume_;
  lfs::StallDetector stall_{kFruitlessCheckpoints};
  bool has_stuck_ = volume_.health().damaged_blocks() > 0;
  TimePoint next_sweep_ = TimePoint::min();
  uint64_t next_page_ = 0;  // of the sweep under way
};

}  // namespace tracklfs::cleaner
