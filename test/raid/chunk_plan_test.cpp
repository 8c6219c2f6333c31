#include "raid/chunk_plan.hpp"

#include "raid/array_rig.hpp"
#include "raid/member_places.hpp"
#include "support/effort.hpp"

namespace tracklfs::test {
namespace {

TrackMap even_tracks(uint64_t track_sectors, uint64_t bytes) {
  TrackMap tracks;
  tracks.append(TrackRun{{}, track_sectors, bytes / kSectorBytes / track_sectors});
  return tracks;
}

class ChunkPlans : public ArrayRig {
 protected:
  void SetUp() override { create(3); }

  Extent space_on(uint64_t bytes) const {
    const Sector start = array->member_set().front(array->map().start());
    return {start, sector_at(bytes) - start};
  }

  ChunkPlacement place(const TrackMap& tracks, uint64_t bytes) const {
    return place_chunks(array->map(), 1, space_on(bytes), tracks, kMiB);
  }

  // Rebuilds the second member on a drive of another model, and returns the share on its tracks.
  double rebuild_on_other_tracks(Extent in_use) {
    array = assembled(all_but(drives, 1), true);
    drives[1] = blank("other", 2 * kMemberBytes);
    const std::optional<double> share =
        begin_rebuild(*array, drives[1], [] { return even_tracks(600, 2 * kMemberBytes); });
    EXPECT_TRUE(rebuild(*array, {&in_use, 1}, {}).complete);
    return share.value();
  }

  Sector first_plan_copy() const {
    return kStripeMapStart +
           round_up(array->member_set().label().map_bytes, kBlockBytes) / kSectorBytes;
  }
};

TEST_F(ChunkPlans, ChunksNeverOverlapOrLeaveTheirSpaceWhateverTheTracks) {
  uint64_t plans = 0;
  for (uint64_t seed = 0; seed < trials(200); ++seed) {
    Random random(seed);
    const uint64_t bytes = kMemberBytes + random.below(kMemberBytes);
    TrackMap tracks;
    for (Sector next; next < sector_at(bytes); next += random.chance(0.2) ? random.below(999) : 0) {
      const TrackRun run{next, random.between(40, 900), random.between(1, 40)};
      tracks.append(run);
      next = run.extent().end();
    }
    const ChunkPlacement placement = place(tracks, bytes);
    if (!placement.plan) {
      continue;
    }
    ++plans;
    const StripeMap& map = array->map();
    const ChunkPlan plan = ChunkPlan::decode(placement.plan->encode()).value();
    EXPECT_EQ(plan.stripe_count(), map.stripe_count());
    std::vector<Extent> chunks;
    for (Sector next = map.start(); next < map.end(); next = map.stripe_at(next).extent.end()) {
      const Stripe stripe = map.stripe_at(next);
      chunks.push_back(
          {plan.chunk_start(stripe.number, stripe.rows), stripe.rows * kSectorsPerBlock});
      ASSERT_EQ(chunks.back().start.value % kSectorsPerBlock, 0U) << seed;
      ASSERT_TRUE(space_on(bytes).contains(chunks.back())) << seed;
    }
    std::ranges::sort(chunks);
    ASSERT_EQ(std::ranges::adjacent_find(chunks, &Extent::overlaps), chunks.end()) << seed;
    ASSERT_EQ(plan.end(map), chunks.back().end()) << seed;
  }
  EXPECT_GT(plans, trials(200) / 2);
}

TEST_F(ChunkPlans, TheMoreRoomADriveHasTheMoreChunksFollowItsTracks) {
  const auto share_with = [&](uint64_t bytes) {
    return place(even_tracks(344, bytes), bytes).aligned_share;
  };
  EXPECT_LT(share_with(kMemberBytes), share_with(kMemberBytes * 5 / 4));
  EXPECT_LT(share_with(kMemberBytes * 5 / 4), 1);
  EXPECT_EQ(share_with(2 * kMemberBytes), 1);
  // These are shorter than the chunks.
  EXPECT_EQ(place(even_tracks(72, 2 * kMemberBytes), 2 * kMemberBytes).aligned_share, 1);
  EXPECT_FALSE(place({}, 2 * kMemberBytes).plan);
}

TEST_F(ChunkPlans, ARebuiltMemberIsReadAndWrittenOnItsOwnTracks) {
  const Extent all = stripes(array->map().stripe_count());
  fill(all);
  EXPECT_EQ(rebuild_on_other_tracks(all), 1);
  EXPECT_TRUE(is_redundant(all));

  array = assembled(drives);
  const TrackMap tracks = even_tracks(600, 2 * kMemberBytes);
  uint64_t within_a_track = 0;
  drives[1]->before_write = [&](const IoRequest& write) {
    const std::optional<Extent> track = tracks.track_at(write.start);
    within_a_track += write.start >= space_on(kMemberBytes).start && !write.durable && track &&
                      track->contains(write.extent());
  };
  fill(all, 1);
  EXPECT_EQ(within_a_track, array->map().stripe_count());
  EXPECT_TRUE(is_redundant(all, 1));
}

TEST_F(ChunkPlans, EachSectorOfAMemberLeadsBackToTheAddressWhoseBytesItHolds) {
  const Extent all = stripes(array->map().stripe_count());
  fill(all);
  rebuild_on_other_tracks(all);
  for (size_t member = 0; member < drives.size(); ++member) {
    MemberPlaces seen;
    for (Sector sector = space_on(kMemberBytes).start; sector < sector_at(kMemberBytes);
         sector += 101) {
      const MemberPlaces places = places_on_member(*array, member, {sector, 1});
      seen.parity_sectors += places.parity_sectors;
      for (const Sector address : places.addresses) {
        seen.addresses.push_back(address);
        AlignedBuffer stored(kSectorBytes);
        drives[member]->read(sector, stored.bytes());
        ASSERT_TRUE(equal_bytes(stored.bytes(), pattern({address, 1}).bytes())) << sector.value;
      }
    }
    EXPECT_GT(seen.addresses.size(), seen.parity_sectors);
    EXPECT_GT(seen.parity_sectors, 50U);
  }
}

TEST_F(ChunkPlans, AnInterruptedRebuildResumesWithTheSamePlan) {
  const std::array in_use{stripes(8)};
  fill(in_use[0]);
  array = assembled(all_but(drives, 1), true);
  drives[1] = blank("other", 2 * kMemberBytes);
  begin_rebuild(*array, drives[1], [] { return even_tracks(600, 2 * kMemberBytes); });
  const uint64_t half = kMirroredBytes + stripes(4).bytes();
  rebuild(*array, in_use, [&](uint64_t done, uint64_t) { return done < half; });
  array = assembled(all_but(drives, 1), true);
  EXPECT_FALSE(begin_rebuild(*array, drives[1], [] { return even_tracks(500, kMemberBytes); }));
  EXPECT_EQ(rebuild(*array, in_use, {}).written_bytes, stripes(4).bytes() / 2);
  EXPECT_TRUE(is_redundant(in_use[0]));
}

TEST_F(ChunkPlans, ADamagedPlanIsMendedFromItsCopyAndWithoutOneTheMemberIsLeftOut) {
  fill(stripes(8));
  rebuild_on_other_tracks(stripes(8));
  drives[1]->memory.poke(byte_offset(first_plan_copy()), text_bytes("rotten"));
  const TestDrives damaged = copies_of(drives);
  EXPECT_FALSE(assembled(drives)->degraded());
  EXPECT_HOLDS(logged, "other: rewrote the damaged plan");
  EXPECT_TRUE(is_redundant(stripes(8)));

  damaged[1]->discard({sector_at(2 * kMemberBytes - kMiB), kMiB / kSectorBytes});
  EXPECT_HOLDS(refusal_of([&] { assembled(damaged); }), "other: the plan of its chunks is damaged");
  EXPECT_TRUE(holds(*assembled(damaged, true), stripes(8)));
}

TEST_F(ChunkPlans, AnArrayWithVersionOneLabelsKeepsItsFormat) {
  std::vector<NewMember> joining;
  for (const auto& drive : drives) {
    joining.push_back({drive, even_tracks(264, kMemberBytes)});
  }
  array = create_array(plan_array(joining, {.mirrored_bytes = kMirroredBytes, .label_version = 1}));
  fill(stripes(8));
  EXPECT_LT(rebuild_on_other_tracks(stripes(8)), 1);
  EXPECT_EQ(read_label(*drives[1])->array.version, 1U);
  EXPECT_EQ(read_label(*drives[1])->array.members[1].plan.bytes, 0U);
  EXPECT_TRUE(is_redundant(stripes(8)));
}

}  // namespace
}  // namespace tracklfs::test
