#pragma once

#include <algorithm>
#include <map>

#include "base/clock.hpp"

namespace tracklfs::lfs {

// Adds up periods that may overlap, and that come roughly in order, counting each moment once.
class BusyTime {
 public:
  // Returns how much of the period is new.
  Duration add(TimePoint from, TimePoint to) {
    if (to <= from) {
      return {};
    }
    Duration known{};
    for (auto period = periods_.lower_bound(from); period != periods_.end() && period->second <= to;
         period = periods_.erase(period)) {
      known += period->first - period->second;
      from = std::min(from, period->second);
      to = std::max(to, period->first);
    }
    periods_.emplace(to, from);
    if (periods_.size() > kRememberedPeriods) {
      periods_.erase(periods_.begin());
    }
    return to - from - known;
  }

 private:
  static constexpr size_t kRememberedPeriods = 256;

  std::map<TimePoint, TimePoint> periods_;  // from each one's end to its start; none touch
};

}  // namespace tracklfs::lfs
