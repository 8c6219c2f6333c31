#pragma once

#include <deque>

#include "geom/track_map.hpp"
#include "raid/stripe_map.hpp"

namespace tracklfs::raid {

// The part of a member that is for stripes.
struct MemberSpace {
  Extent extent;
  geom::TrackMap tracks;  // may be empty, or have gaps
};

struct SizedTracks {
  geom::TrackRun run;
  uint64_t rows = 0;  // whole blocks that every one of them has
};

// What is left of one member: its known tracks, the largest first, and then the space between them.
class TrackSupply {
 public:
  TrackSupply(const MemberSpace& space, uint64_t max_rows);

  // Null once all tracks are taken.
  const SizedTracks* next_tracks() const { return tracks_.empty() ? nullptr : &tracks_.front(); }
  // How many chunks of `rows` lie evenly spaced at the front. Drops gaps too small for one.
  uint64_t available(uint64_t rows);
  ChunkRun take(uint64_t count, uint64_t rows);

 private:
  void add_gap(Sector start, Sector end);

  std::deque<SizedTracks> tracks_;
  std::deque<Extent> gaps_;
};

// A member that cannot afford to follow all its tracks gives them up in this many steps.
inline constexpr uint64_t kRetreatSteps = 16;

geom::TrackMap without_innermost(const geom::TrackMap& tracks, uint64_t dropped);

}  // namespace tracklfs::raid
