#pragma once

#include <vector>

#include "geom/track_map.hpp"
#include "lfs/format/superblock.hpp"
#include "lfs/format/usage.hpp"

namespace tracklfs::lfs {

// Cuts a range of sectors into empty segments: one for each known track, and fixed-size ones in
// between. Scraps too short for a segment are left out, and so are the segments that would overlap
// a reserved extent.
class SegmentCutter {
 public:
  SegmentCutter(const Superblock& super, const geom::TrackMap& tracks, Extent range);

  // The next segments that start before `end`.
  std::vector<SegmentEntry> cut_before(Sector end);

 private:
  SegmentEntry cut_one();

  const Superblock& super_;
  const geom::TrackMap& tracks_;
  const std::vector<Extent> reserved_ = super_.reserved_extents();
  Sector next_;
  Sector end_;
};

}  // namespace tracklfs::lfs
