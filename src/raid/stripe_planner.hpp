#pragma once

#include "geom/track_map.hpp"
#include "raid/stripe_map.hpp"

namespace lfs {

// The part of a member that is for stripes.
struct MemberSpace {
  Extent extent;
  TrackMap tracks;  // may be empty, or have gaps
};

struct StripePlan {
  StripeMap map;
  // The share of the smallest member's space that no stripe uses.
  double lost_share = 0;
  // Members whose tracks are so unlike the others' that their chunks ignore them.
  std::vector<size_t> unaligned_members;
};

// Matches the members' tracks by size, the largest first, which wastes least. Where a member's
// tracks are unknown its chunks take the size of the others', or else `fixed_chunk_bytes`.
StripePlan plan_stripes(std::vector<MemberSpace> members, Sector first, uint64_t fixed_chunk_bytes);

}  // namespace lfs
