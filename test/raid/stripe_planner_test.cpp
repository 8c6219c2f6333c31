#include "raid/stripe_planner.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/random.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {
namespace {

constexpr Sector kFirstStripe{8192};

// Zones that shrink inward, with a short track here and there. `known` is the share probed.
MemberSpace zoned_space(Random& random, uint64_t sectors, uint64_t outer_track, double known = 1) {
  MemberSpace space{{Sector{10'240}, sectors - 10'240}};
  Sector next;
  while (ratio(next.value, sectors) < known) {
    const uint64_t size = outer_track - outer_track * (8 * next.value / sectors) / 16;
    const TrackRun run = random.chance(0.3) ? TrackRun{next, size - random.between(1, 20), 1}
                                            : TrackRun{next, size, random.between(1, 40)};
    space.tracks.append(run);
    next = run.extent().end();
  }
  return space;
}

// Expects that no chunks overlap or leave their member, and returns the share on single tracks.
double check_chunks(const StripeMap& map, size_t member, const MemberSpace& space) {
  std::vector<Extent> chunks;
  uint64_t aligned = 0;
  uint64_t all = 0;
  for (Sector next = map.start(); next < map.end();) {
    const Stripe stripe = map.stripe_at(next);
    const Extent chunk{map.chunk_start(stripe, member), stripe.rows * kSectorsPerBlock};
    EXPECT_TRUE(space.extent.contains(chunk) && chunk.start.value % kSectorsPerBlock == 0);
    aligned +=
        space.tracks.track_at(chunk.start).value_or(Extent{}).contains(chunk) ? stripe.rows : 0;
    all += stripe.rows;
    chunks.push_back(chunk);
    next = stripe.extent.end();
  }
  std::ranges::sort(chunks);
  EXPECT_EQ(std::ranges::adjacent_find(chunks, &Extent::overlaps), chunks.end());
  EXPECT_EQ(map.member_end(member), chunks.back().end());
  return ratio(aligned, all);
}

TEST(StripePlanner, ChunksNeverOverlapAndLittleIsLostWhateverTheDrives) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    Random random(seed);
    std::vector<MemberSpace> members;
    const uint64_t spread = seed % 2 == 0 ? 40 : 1500;
    for (uint64_t count = random.between(3, 16); count > 0; --count) {
      members.push_back(zoned_space(random, random.between(1'000'000, 1'020'000),
                                    random.between(1000, 1000 + spread),
                                    random.chance(0.3) ? random.fraction() : 1));
    }
    const StripePlan plan = plan_stripes(members, kFirstStripe, 256 * kKiB);
    EXPECT_LE(plan.lost_share, 0.05) << "seed " << seed;
    const StripeMap stored =
        StripeMap::decode(plan.map.encode(), members.size(), kFirstStripe).value();
    EXPECT_EQ(stored.end(), plan.map.end());
    for (size_t member = 0; member < members.size(); ++member) {
      EXPECT_GE(check_chunks(stored, member, members[member]), plan.aligned_shares[member]);
    }
  }
}

TEST(StripePlanner, OnlyTheOddMemberGivesUpTracksAndOnlySome) {
  Random random(1);
  std::vector<MemberSpace> members;
  for (const uint64_t track : {2000, 2010, 2240, 2000}) {
    members.push_back(zoned_space(random, 8'000'000, track));
  }
  const StripePlan plan = plan_stripes(members, kFirstStripe, kMiB);
  EXPECT_LE(plan.lost_share, 0.05);
  EXPECT_GT(plan.aligned_shares[2], 0.25);
  EXPECT_LT(plan.aligned_shares[2], 0.75);
  for (const size_t member : {0, 1, 3}) {
    EXPECT_GT(plan.aligned_shares[member], 0.99);
  }
}

TEST(StripePlanner, FlashGetsFixedChunksAndParityRotates) {
  const std::vector<MemberSpace> members(3, {{Sector{2048}, 100'000}});
  const StripeMap map = plan_stripes(members, kFirstStripe, 64 * kKiB).map;
  EXPECT_EQ(map.stripe_count(), 100'000U / 128);
  Sector next = map.start();
  for (const size_t parity : {0, 1, 2, 0}) {
    const Stripe stripe = map.stripe_at(next);
    EXPECT_EQ(stripe.extent.bytes(), 128 * kKiB);
    EXPECT_EQ(map.parity_member(stripe), parity);
    next = stripe.extent.end();
  }
}

TEST(StripePlanner, ADamagedMapIsRefusedOrStillAnswers) {
  Random random(2);
  const std::vector<MemberSpace> members(3, zoned_space(random, 200'000, 1000));
  const std::vector<std::byte> intact = plan_stripes(members, kFirstStripe, kMiB).map.encode();
  int refused = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<std::byte> bytes = intact;
    bytes[random.below(bytes.size())] = static_cast<std::byte>(random.next());
    bytes.resize(random.chance(0.1) ? random.below(bytes.size()) : bytes.size());
    if (const std::optional<StripeMap> map = StripeMap::decode(bytes, 3, kFirstStripe)) {
      EXPECT_EQ(map->stripe_at(map->end() - 1).extent.end(), map->end());
    } else {
      ++refused;
    }
  }
  EXPECT_GT(refused, 500);
}

}  // namespace
}  // namespace tracklfs::test
