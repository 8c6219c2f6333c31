#include "raid/mirror_size.hpp"

#include <algorithm>

#include "base/quantity.hpp"
#include "raid/planned_drive.hpp"

namespace tracklfs::raid {
namespace {

// A mirror that was made of a single drive counts in blocks, and any other in stripes.
uint64_t length_of(const StripeMap& map) {
  return map.is_identity() ? divide_up(map.end() - map.start(), kSectorsPerBlock)
                           : map.stripe_count();
}

StripeMap with_length(const StripeMap& map, uint64_t length) {
  return map.is_identity()
             ? StripeMap::identity(map.start(), map.start() + length * kSectorsPerBlock)
             : map.resized(length);
}

StripeMap largest_map(Array& mirror, std::optional<uint64_t> member_bytes) {
  const MemberSet& member_set = mirror.member_set();
  const ArrayLabel label = member_set.label();
  const StripeMap& present = mirror.map();
  const auto fits = [&](uint64_t length) {
    const StripeMap map = with_length(present, length);
    for (size_t member = 0; member < member_set.size(); ++member) {
      const Drive drive = member_set.writable(member);
      if (drive && byte_offset(end_needed_on(drive, {label, member}, map)) >
                       member_bytes.value_or(drive->measure())) {
        return false;
      }
    }
    return true;
  };
  if (!member_bytes && !fits(length_of(present) + 1)) {
    return present;
  }
  uint64_t fitting = 0;
  for (uint64_t too_long = present.is_identity() ? uint64_t{1} << 44 : StripeMap::kMaxStripes;
       too_long - fitting > 1;) {
    const uint64_t middle = fitting + (too_long - fitting) / 2;
    (fits(middle) ? fitting : too_long) = middle;
  }
  return with_length(present, fitting);
}

}  // namespace

Sector mirror_end_with(Array& mirror, std::optional<uint64_t> member_bytes) {
  return largest_map(mirror, member_bytes).end();
}

uint64_t member_bytes_in_use(Array& mirror) {
  const MemberSet& member_set = mirror.member_set();
  uint64_t bytes = 0;
  for (size_t member = 0; member < member_set.size(); ++member) {
    if (const Drive drive = member_set.writable(member)) {
      const Sector end = end_needed_on(drive, {member_set.label(), member}, mirror.map());
      bytes = std::max(bytes, std::min(byte_offset(end), drive->measure()));
    }
  }
  return bytes;
}

void require_resizable(Array& mirror, std::optional<uint64_t> member_bytes) {
  const MemberSet& member_set = mirror.member_set();
  if (const std::optional<std::string> degradation = degradation_of(mirror)) {
    fail(ENODEV, "{}: {}; rebuild it before resizing", mirror.info().name, *degradation);
  }
  if (const Drive successor = member_set.successor().drive) {
    fail(EBUSY, "{}: {} is replacing a member; finish that first, with lfsctl replace",
         mirror.info().name, successor->info().name);
  }
  for (size_t member = 0; member < member_set.size(); ++member) {
    if (const Drive drive = member_set.writable(member); drive && member_bytes > drive->measure()) {
      fail(ENOSPC, "{}: has only {} bytes ({}); enlarge or replace that member first, or say max",
           drive->info().name, drive->measure(), format_size(drive->measure()));
    }
  }
}

void resize_mirror(Array& mirror, std::optional<uint64_t> member_bytes) {
  require_resizable(mirror, member_bytes);
  mirror.resize(largest_map(mirror, member_bytes), member_bytes);
}

}  // namespace tracklfs::raid
