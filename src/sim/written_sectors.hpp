#pragma once

#include <algorithm>
#include <map>

#include "base/units.hpp"

namespace tracklfs::sim {

// The sectors that a drive has been given data for.
class WrittenSectors {
 public:
  void add(Extent extent) {
    Sector start = extent.start;
    Sector end = extent.end();
    for (auto run = runs_.lower_bound(start); run != runs_.end() && run->second <= end;
         run = runs_.erase(run)) {
      start = std::min(start, run->second);
      end = std::max(end, run->first);
    }
    runs_.emplace(end, start);
  }

  bool overlaps(Extent extent) const {
    const auto run = runs_.upper_bound(extent.start);
    return run != runs_.end() && run->second < extent.end();
  }

 private:
  std::map<Sector, Sector> runs_;  // from each run's end to its start; no two runs touch
};

}  // namespace tracklfs::sim
