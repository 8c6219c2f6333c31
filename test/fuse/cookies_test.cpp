#include "fuse/cookies.hpp"

#include <gtest/gtest.h>

#include <set>

#include "base/random.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {
namespace {

// Runs of up to four that differ only in their low bits, and both ends of the range.
std::set<uint64_t> crowded_cookies() {
  Random random(1);
  std::set<uint64_t> cookies{1, 2, 3, (uint64_t{1} << 62) + 2};
  for (int run = 0; run < 2000; ++run) {
    const uint64_t first = random.next() >> 2;
    for (uint64_t count = random.between(1, 4); count > 0; --count) {
      cookies.insert(first + random.below(1 << 20));
    }
  }
  return cookies;
}

TEST(Cookies, AnOffsetHas31BitsAndResumesRightAfterItsEntry) {
  const std::set<uint64_t> all = crowded_cookies();
  Cookies cookies;
  const Cookies restarted;
  for (auto entry = all.begin(); entry != all.end(); ++entry) {
    const auto next = std::next(entry);
    const uint64_t following = next == all.end() ? UINT64_MAX : *next;
    const uint64_t offset = cookies.to_offset(*entry, following);
    ASSERT_LE(offset, INT32_MAX);
    ASSERT_EQ(cookies.to_offset(*entry, following), offset);
    ASSERT_TRUE(all.upper_bound(cookies.from_offset(offset)) == next);
    ASSERT_LT(restarted.from_offset(offset), following) << "an entry would be skipped";
  }
}

TEST(Cookies, StayExactWhenNoMoreCanBeRemembered) {
  Cookies cookies;
  uint64_t offset = 0;
  for (uint64_t run = 1; run < 70'000; ++run) {
    const uint64_t cookie = (run << 40) + 12345;
    offset = cookies.to_offset(cookie, cookie + 1);
    ASSERT_GE(cookies.from_offset(offset), cookie);
    ASSERT_LT(cookies.from_offset(offset), cookie + 1);
  }
  EXPECT_GT(offset, INT32_MAX);
}

}  // namespace
}  // namespace tracklfs::test
