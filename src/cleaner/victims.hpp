#pragma once

#include <vector>

#include "cleaner/policy.hpp"
#include "lfs/volume.hpp"

namespace tracklfs::cleaner {

// Finds good segments to clean in a time that does not depend on the volume's size. Each search
// looks at the next window of the IFILE's index, and at the pages that were best before. Call it
// from one thread at a time.
class VictimFinder {
 public:
  explicit VictimFinder(lfs::Volume& volume) : volume_(volume) {}

  // Up to `count`, the best first. Empty only if the volume has none.
  std::vector<lfs::SegmentEntry> find(const Policy& policy, size_t count,
                                      double max_utilisation = 1);

 private:
  struct Query {
    const Policy& policy;
    size_t count;
    double max_utilisation;
    lfs::Generation now;

    double age_since(lfs::Generation written) const { return now - std::min(written, now) + 1.0; }
  };
  struct Page {
    double merit_bound;
    uint64_t number;
  };
  struct Victim {
    double merit;
    lfs::SegmentEntry segment;
  };

  // The most promising pages first.
  std::vector<Page> next_pages(const Query& query);
  void add_victims_of(uint64_t page, const Query& query, std::vector<Victim>& best);

  lfs::Volume& volume_;
  uint64_t window_start_ = 0;
  std::vector<uint64_t> shortlist_;
};

}  // namespace tracklfs::cleaner
