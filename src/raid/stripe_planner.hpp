#pragma once

#include "raid/stripe_map.hpp"
#include "raid/track_supply.hpp"

namespace tracklfs::raid {

struct StripePlan {
  StripeMap map;
  // The share of the smallest member's space that no stripe uses.
  double lost_share = 0;
  // For each member, the share of the stripes' bytes in which its chunk lies on one known track.
  std::vector<double> aligned_shares;
};

// Matches the members' tracks by size, the largest first, which wastes least. Where a member's
// tracks are unknown its chunks take the size of the others', or else `fixed_chunk_bytes`. So do
// its inner chunks, if following all its tracks would lose more than 5% of the capacity.
StripePlan plan_stripes(std::vector<MemberSpace> members, Sector first, uint64_t fixed_chunk_bytes,
                        Level level = Level::kRaid5);

}  // namespace tracklfs::raid
