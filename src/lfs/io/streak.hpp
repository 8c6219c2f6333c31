#pragma once

#include <algorithm>

#include "base/units.hpp"

namespace tracklfs::lfs {

// Tells a series of transfers that mostly follow one another from one that jumps about. A drive
// streams the first kind without help, since the skew brings each track's start just in time.
class Streak {
 public:
  // Notes the next transfer. One jump does not end a streak, nor does one neighbour begin it.
  bool continues_with(Extent extent) {
    const bool adjoins = Extent{end_, kAdjoiningSectors}.contains(extent.start);
    credit_ = std::clamp(credit_ + (adjoins ? 1 : -2), 0, kFullCredit);
    end_ = extent.end();
    return credit_ >= kFullCredit - 2;
  }

 private:
  static constexpr uint64_t kAdjoiningSectors = 128;
  static constexpr int kFullCredit = 5;

  Sector end_;
  int credit_ = kFullCredit;
};

}  // namespace tracklfs::lfs
