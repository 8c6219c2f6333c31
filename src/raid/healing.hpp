// BlockDevice::heal() for the two parts of an array. No write to the extent may be in flight.
#pragma once

#include "raid/member_set.hpp"

namespace tracklfs::raid {

// For a mirror, or an array's mirrored part. Takes the right copy that most members hold, and gives
// it to the others. They are read and written in whole `sectors`, which contain `data`.
bool heal_from_mirrors(MemberSet& member_set, Extent sectors, Sector start, MutableBytes data,
                       const device::BlockDevice::Verifier& is_right);

// Suspects each member in turn, and derives its blocks from the others'.
bool heal_from_parity(MemberSet& member_set, const StripeMap& map, Sector start, MutableBytes data,
                      const device::BlockDevice::Verifier& is_right);

}  // namespace tracklfs::raid
