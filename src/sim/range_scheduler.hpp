// Chooses the place of a range write (Anand et al., "Avoiding File System Micromanagement with
// Range Writes", 2008, section 4).
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "sim/counters.hpp"
#include "sim/mechanics.hpp"

namespace tracklfs::sim {

// A write may start in any of `ranges`, at a multiple of the alignment from that range's start.
struct RangeChoices {
  std::vector<Extent> ranges;
  uint64_t alignment_sectors = 1;
};

class RangePlacer {
 public:
  RangePlacer(const Mechanics& mechanics, DriveCounters& counters)
      : mechanics_(mechanics), counters_(counters) {}

  // The unclaimed place where a write of `sectors` would end soonest, if there is any.
  std::optional<Extent> quickest(const Arm& arm, TimePoint start, const RangeChoices& choices,
                                 uint64_t sectors);

  // A claimed place is not chosen again, so that the ranges of several writes may overlap.
  void claim(Extent place) { claimed_.emplace(place.start, place); }
  void release(Extent place) { claimed_.erase(place.start); }
  void release_all() { claimed_.clear(); }

 private:
  class Search;

  bool is_claimed(Extent place) const;

  const Mechanics& mechanics_;
  DriveCounters& counters_;
  std::map<Sector, Extent> claimed_;
};

}  // namespace tracklfs::sim
