#pragma once

#include "base/clock.hpp"

namespace tracklfs::lfs {

// Finds out whether tracks are quicker in parts than whole, by timing the volume's own transfers
// both ways. They are not on a drive with zero-latency access, or on one that does not reorder its
// queue. The trial is repeated, ever more seldom while its verdict stays the same.
//
// It neither waits nor locks.
class SplitTrial {
 public:
  static constexpr uint64_t kTracks = 64;  // of one trial

  // Whether the next track, which will be timed, should go in parts.
  bool splits_next();
  void record(bool split, Duration taken, Duration ideal);

  bool splitting_pays() const { return pays_; }

 private:
  static constexpr uint64_t kShortestRest = 256;
  static constexpr uint64_t kLongestRest = 16'384;

  struct Tally {
    uint64_t tracks = 0;
    Duration taken{};
    Duration ideal{};

    double inefficiency() const { return to_seconds(taken) / to_seconds(ideal); }
  };

  void conclude();

  bool pays_ = false;
  uint64_t chosen_ = 0;  // tracks, since the trial began
  uint64_t rest_ = kShortestRest;
  Tally whole_;
  Tally split_;
};

}  // namespace tracklfs::lfs
