#pragma once

#include "lfs/log/space.hpp"

namespace tracklfs::lfs {

// Ends a loop of cleaning that gets nowhere. Checkpoints make garbage of their own, so there is
// always something to clean; and one step may lose space that later ones win back.
class StallDetector {
 public:
  StallDetector() = default;
  explicit StallDetector(Generation checkpoints) : max_fruitless_checkpoints_(checkpoints) {}

  // False once several checkpoints have passed with no new best, and no operation in between.
  bool is_progressing(const Space::Status& space) {
    if (space.headroom > best_ || space.changes != changes_) {
      best_ = space.headroom;
      changes_ = space.changes;
      improved_in_ = space.generation;
    }
    return space.generation - improved_in_ <= max_fruitless_checkpoints_;
  }

 private:
  Generation max_fruitless_checkpoints_ = 12;
  int64_t best_ = INT64_MIN;
  uint64_t changes_ = 0;
  Generation improved_in_ = 0;
};

}  // namespace tracklfs::lfs
