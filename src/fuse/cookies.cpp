#include "fuse/cookies.hpp"

#include <algorithm>

#include "lfs/format/bucket.hpp"

namespace tracklfs::fuse {
namespace {

// Lower cookies are the start, "." and "..", and are their own offsets.
constexpr uint64_t kFirstEntryCookie = 3;
// Each group has two offsets: for a place within it, and for its end.
constexpr uint64_t kCookiesPerGroup = (uint64_t{1} << 32) + 256;
// From here on an offset holds a whole cookie.
constexpr uint64_t kFirstWideOffset = uint64_t{1} << 31;
// A directory of ten million entries needs about 47,000.
constexpr size_t kMaxRememberedCookies = 65536;

constexpr uint64_t offset_within(uint64_t group) {
  return kFirstEntryCookie + 2 * group;
}
static_assert(offset_within((lfs::keys_in_bucket(0) + kFirstEntryCookie) / kCookiesPerGroup) + 1 <
              kFirstWideOffset);

}  // namespace

uint64_t Cookies::to_offset(uint64_t cookie, uint64_t next) {
  if (cookie < kFirstEntryCookie) {
    return cookie;
  }
  const uint64_t group = cookie / kCookiesPerGroup;
  if (group != next / kCookiesPerGroup) {
    return offset_within(group) + 1;
  }
  const std::lock_guard lock(mutex_);
  for (uint64_t slot = group + 1; slot-- > 0;) {
    if (remembered_.size() == kMaxRememberedCookies && !remembered_.contains(slot)) {
      break;
    }
    if (remembered_.try_emplace(slot, cookie).first->second == cookie) {
      return offset_within(slot);
    }
  }
  return kFirstWideOffset + cookie;
}

uint64_t Cookies::from_offset(uint64_t offset) const {
  if (offset < kFirstEntryCookie) {
    return offset;
  }
  if (offset >= kFirstWideOffset) {
    return offset - kFirstWideOffset;
  }
  const uint64_t group = (offset - kFirstEntryCookie) / 2;
  if (offset != offset_within(group)) {
    return (group + 1) * kCookiesPerGroup - 1;
  }
  const std::lock_guard lock(mutex_);
  const auto found = remembered_.find(group);
  return found != remembered_.end() ? found->second
                                    : std::max(group * kCookiesPerGroup, kFirstEntryCookie) - 1;
}

}  // namespace tracklfs::fuse
