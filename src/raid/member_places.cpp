#include "raid/member_places.hpp"

#include <algorithm>

#include "raid/planned_drive.hpp"

namespace tracklfs::raid {
namespace {

// Of the parts that have no stripes.
std::optional<Sector> unstriped_address(const ArrayLabel& label, const StripeMap& map,
                                        Sector sector) {
  for (const Sector start : {kMovedFront.end(), label.mirror_start}) {
    if (sector < start) {
      continue;
    }
    if (const Sector address{sector - start};
        address < map.start() && label.front(address) == sector) {
      return address;
    }
  }
  const bool is_own = map.is_identity() && map.start() <= sector && sector < map.end();
  return is_own ? std::optional(sector) : std::nullopt;
}

// None for parity.
std::optional<Sector> striped_address(const StripeMap& map, const Stripe& stripe, size_t member,
                                      uint64_t offset) {
  if (map.level() == Level::kMirror) {
    return stripe.extent.start + offset;
  }
  for (uint64_t column = 0; column + 1 < map.members(); ++column) {
    if (map.data_member(stripe, column) == member) {
      return stripe.extent.start + (offset / kSectorsPerBlock * map.row_sectors() +
                                    column * kSectorsPerBlock + offset % kSectorsPerBlock);
    }
  }
  return std::nullopt;
}

}  // namespace

MemberPlaces places_on_member(Array& array, size_t member, Extent sectors) {
  const StripeMap& map = array.map();
  const ArrayLabel label = array.member_set().label();
  const Drive drive = array.member_set().writable(member);
  const ChunkPlan* plan = plan_of(drive);
  if (!drive && label.members.at(member).plan.bytes != 0) {
    fail(ENODEV, "{}: member {} is out of use, so no file depends on it; run lfsctl rebuild",
         array.info().name, member + 1);
  }
  MemberPlaces places;
  for (Sector sector = sectors.start; sector < sectors.end(); sector += 1) {
    if (const std::optional<Sector> address = unstriped_address(label, map, sector)) {
      places.addresses.push_back(*address);
    }
  }
  for (Sector next = map.start(); !map.is_identity() && next < map.end();) {
    const Stripe stripe = map.stripe_at(next);
    next = stripe.extent.end();
    const Sector chunk = plan != nullptr ? plan->chunk_start(stripe.number, stripe.rows)
                                         : map.chunk_start(stripe, member);
    const Sector end = std::min(chunk + stripe.rows * kSectorsPerBlock, sectors.end());
    for (Sector sector = std::max(chunk, sectors.start); sector < end; sector += 1) {
      if (const auto address = striped_address(map, stripe, member, sector - chunk)) {
        places.addresses.push_back(*address);
      } else {
        ++places.parity_sectors;
      }
    }
  }
  places.other_sectors = sectors.sectors - places.addresses.size() - places.parity_sectors;
  return places;
}

}  // namespace tracklfs::raid
