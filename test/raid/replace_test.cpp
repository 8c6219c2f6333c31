#include "raid/array_rig.hpp"

namespace tracklfs::test {
namespace {

// The second member is replaced, on a drive with tracks of its own.
class Replacing : public ArrayRig, public testing::WithParamInterface<Level> {
 protected:
  void SetUp() override {
    std::vector<NewMember> joining;
    for (size_t member = 0; member < (GetParam() == Level::kMirror ? 2U : 3U); ++member) {
      joining.push_back({drives.emplace_back(blank(fmt::format("drive{}", member)))});
    }
    array = create_array(plan_array(joining, {.mirrored_bytes = kFrontBytes, .level = GetParam()}));
    in_use = {stripes(8)};
    fill(kMirroredBlock);
    fill(in_use[0]);
  }

  RebuildResult run(const Progress& progress = {}) {
    begin_replacement(*array, 1, heir, [&] {
      TrackMap tracks;
      tracks.append(TrackRun{{}, 150, heir->info().whole().sectors / 150});
      return tracks;
    });
    const RebuildResult result = fill_successor(*array, in_use, progress);
    if (result.complete) {
      finish_replacement(*array);
      std::swap(drives[1], heir);
    }
    return result;
  }

  // Calls `action` once, half-way. That says whether to go on.
  Progress half_way(const std::function<bool()>& action) const {
    const uint64_t half = kFrontBytes + stripes(4).bytes();
    return [=](uint64_t done, uint64_t) { return done != half || action(); };
  }

  void stop_half_way() {
    EXPECT_FALSE(run(half_way([] { return false; })).complete);
  }

  uint64_t bytes_for_stripes(uint64_t count) const {
    return kFrontBytes + stripes(count).bytes() / (GetParam() == Level::kMirror ? 1 : 2);
  }

  TestDrives with_heir() const {
    TestDrives all = drives;
    all.push_back(heir);
    return all;
  }

  static constexpr uint64_t kFrontBytes = kMiB;
  static constexpr Extent kMirroredBlock{Sector{128}, kSectorsPerBlock};
  std::shared_ptr<TestDrive> heir = blank("heir", 2 * kMemberBytes);
  std::vector<Extent> in_use;
};

TEST_P(Replacing, ReadsOnlyTheOldDriveAndThenRetiresIt) {
  const uint64_t reads_before = drives[0]->read_requests;
  EXPECT_EQ(run().written_bytes, bytes_for_stripes(8));
  EXPECT_EQ(drives[0]->read_requests, reads_before);
  EXPECT_EQ(array->members()[1].name, "heir");
  EXPECT_FALSE(has_label(*heir));
  EXPECT_TRUE(holds(*array, in_use[0]));
  EXPECT_TRUE(is_redundant(in_use[0]));
  EXPECT_TRUE(is_redundant(kMirroredBlock));
}

TEST_P(Replacing, WhatIsWrittenMeanwhileReachesBothDrives) {
  run(half_way([&] {
    fill(in_use[0], 1);
    array->mirrors()[1]->write(kMirroredBlock.start, pattern(kMirroredBlock, 1).bytes());
    EXPECT_FALSE(array->degraded());
    EXPECT_TRUE(is_redundant(in_use[0], 1));
    return true;
  }));
  EXPECT_TRUE(is_redundant(in_use[0], 1));
  EXPECT_TRUE(holds(*assembled(drives)->mirrors()[1], kMirroredBlock, 1));
}

TEST_P(Replacing, AStopBeforeAnyOfItsWritesLeavesItRedundant) {
  std::vector<TestDrives> states;
  const TestDrives all = with_heir();
  for (const auto& drive : all) {
    drive->before_write = [&](const IoRequest&) { states.push_back(copies_of(all)); };
  }
  run();
  uint64_t switched = 0;
  for (const TestDrives& state : states) {
    const std::unique_ptr<Array> whole = assembled(copies_of(state), true);
    ASSERT_FALSE(whole->degraded());
    switched += whole->members()[1].name == "heir" ? 1 : 0;
    for (size_t lost = 0; lost < state.size(); ++lost) {
      ASSERT_TRUE(holds(*assembled(all_but(copies_of(state), lost), true), in_use[0])) << lost;
    }
  }
  EXPECT_GT(switched, 0U);
  EXPECT_GT(states.size() - switched, 10U);
}

TEST_P(Replacing, ResumesWhereItStoppedWhetherOrNotTheDriveIsNamedAsAMember) {
  stop_half_way();
  array = assembled(with_heir());
  fill(in_use[0], 1);
  array = assembled(drives);
  EXPECT_EQ(run().written_bytes, bytes_for_stripes(4));
  EXPECT_TRUE(is_redundant(in_use[0], 1));
}

TEST_P(Replacing, StartsOverIfTheDriveHasMissedWrites) {
  stop_half_way();
  array = assembled(drives);
  fill(in_use[0], 1);
  array = assembled(with_heir(), true);
  EXPECT_EQ(run().written_bytes, bytes_for_stripes(8));
  EXPECT_TRUE(is_redundant(in_use[0], 1));
}

TEST_P(Replacing, AHalfFilledSuccessorIsNeverReliedOn) {
  stop_half_way();
  drives[1] = heir;
  EXPECT_HOLDS(refusal_of([&] { assembled(drives); }), "member 2 of");
  EXPECT_HOLDS(refusal_of([&] { assembled(all_but(drives, 0), true); }), "is missing");
}

TEST_P(Replacing, ANewDriveThatFailsAtAnyWriteCostsNoRedundancyUntilItIsTheMember) {
  const TestDrives before = copies_of(drives);
  for (unsigned writes = 0;; ++writes) {
    drives = copies_of(before);
    array = assembled(drives);
    heir = blank("heir", 2 * kMemberBytes);
    const std::shared_ptr<TestDrive> dying = heir;
    dying->before_write = [&dead = dying->dead, left = writes](const IoRequest&) mutable {
      dead = dead || left-- == 0;
    };
    refusal_of([&] { run(); });
    if (array->members()[1].name == "heir") {
      EXPECT_GT(writes, 10U);
      break;
    }
    fill(in_use[0], 1);
    dying->dead = false;
    ASSERT_TRUE(is_redundant(in_use[0], 1)) << writes;
    array = assembled({with_heir()}, true);
    ASSERT_EQ(array->members()[1].name, "drive1") << writes;
    ASSERT_FALSE(array->member_set().successor().drive) << writes;
  }
}

TEST_P(Replacing, GoesOnFromTheOthersIfTheOldDriveDies) {
  run(half_way([&] {
    drives[1]->dead = true;
    fill(in_use[0], 1);
    EXPECT_TRUE(array->degraded());
    return true;
  }));
  EXPECT_FALSE(array->degraded());
  EXPECT_TRUE(is_redundant(in_use[0], 1));
}

TEST_P(Replacing, BadSectorsOnTwoDrivesCostNothing) {
  const StripeMap& map = array->map();
  drives[1]->unreadable.push_back({map.chunk_start(map.stripe_at(stripes(2).end()), 1), 1});
  drives[0]->unreadable.push_back({map.chunk_start(map.stripe_at(stripes(5).end()), 0), 1});
  EXPECT_EQ(run().lost_blocks, 0U);
  EXPECT_TRUE(is_redundant(in_use[0]));
}

TEST_P(Replacing, AnUnfitDriveIsRefusedUnwritten) {
  heir = blank("small", kMemberBytes - kMiB);
  EXPECT_HOLDS(refusal_of([&] { run(); }), "small: is too small");
  EXPECT_EQ(heir->written_bytes, 0U);
}

INSTANTIATE_TEST_SUITE_P(Levels, Replacing, testing::Values(Level::kRaid5, Level::kMirror));

}  // namespace
}  // namespace tracklfs::test
