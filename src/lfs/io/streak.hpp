#pragma once

#include <algorithm>

#include "base/units.hpp"

namespace tracklfs::lfs {

// Whether a transfer needs no positioning after one that ended at `end`.
inline bool is_close_behind(Sector end, Extent transfer) {
  constexpr uint64_t kAdjoiningSectors = 128;
  return Extent{end, kAdjoiningSectors}.contains(transfer.start);
}

// Tells a series of transfers that mostly follow one another from one that jumps about. A drive
// streams the first kind without help, since the skew brings each track's start just in time.
class Streak {
 public:
  // Notes the next transfer. One jump does not end a streak, nor does one neighbour begin it.
  bool continues_with(Extent extent) {
    const bool adjoins = is_close_behind(end_, extent);
    credit_ = std::clamp(credit_ + (adjoins ? 1 : -2), 0, kFullCredit);
    end_ = extent.end();
    return credit_ >= kFullCredit - 2;
  }

 private:
  static constexpr int kFullCredit = 5;

  Sector end_;
  int credit_ = kFullCredit;
};

}  // namespace tracklfs::lfs
