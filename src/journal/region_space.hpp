#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "base/units.hpp"

namespace tracklfs::journal {

// Which sectors of one mirror hold unreleased commits.
class RegionSpace {
 public:
  explicit RegionSpace(Extent area);

  // The free runs within `window` that are at least `sectors` long, in address order.
  std::vector<Extent> gaps(Extent window, uint64_t sectors) const;
  uint64_t free_sectors(Extent window) const;
  // The first room for `sectors` from `from` on, wrapping round at the end.
  std::optional<Sector> first_fit(Sector from, uint64_t sectors) const;

  // `extent` must be free. Sequences rise.
  void take(uint64_t sequence, Extent extent);
  // Counts what is free in `window` as out of use until the latest commit is released.
  void leave_behind(Extent window);
  void release_before(uint64_t sequence);

  double fullness() const;
  uint64_t held_sectors() const { return held_sectors_; }

 private:
  struct Held {
    uint64_t sequence = 0;
    Extent extent;
    uint64_t charged_sectors = 0;
  };

  std::optional<Sector> first_fit_from(Sector from, uint64_t sectors) const;
  void give_back(Extent extent);

  Extent area_;
  std::map<Sector, Sector> free_;  // from each run's end to its start; no two runs touch
  std::deque<Held> held_;
  uint64_t held_sectors_ = 0;
  uint64_t charged_sectors_ = 0;
};

}  // namespace tracklfs::journal
