// From sectors of one member back to the array's addresses.
#pragma once

#include <vector>

#include "raid/array.hpp"

namespace tracklfs::raid {

struct MemberPlaces {
  std::vector<Sector> addresses;
  uint64_t parity_sectors = 0;
  uint64_t other_sectors = 0;  // labels, maps, and the gaps between chunks
};

// It passes over every stripe, since a member with a plan of its own may keep any of them anywhere.
MemberPlaces places_on_member(Array& array, size_t member, Extent sectors);

}  // namespace tracklfs::raid
