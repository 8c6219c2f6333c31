#include "raid/array_rig.hpp"

namespace tracklfs::test {
namespace {

class Rebuilding : public ArrayRig {
 protected:
  void SetUp() override {
    create(4);
    in_use = {stripes(8)};
    fill(kMirroredBlock);
    fill(in_use[0]);
    array = assembled(all_but(drives, 1), true);
    drives[1] = blank("spare");
  }

  RebuildResult run(const Progress& progress = {}) {
    begin_rebuild(*array, drives[1]);
    return rebuild(*array, in_use, progress);
  }

  Progress stop_after_stripes(uint64_t count) const {
    const uint64_t bytes = kMirroredBytes + stripes(count).bytes();
    return [bytes](uint64_t done, uint64_t) { return done < bytes; };
  }

  static constexpr Extent kMirroredBlock{Sector{128}, kSectorsPerBlock};
  std::vector<Extent> in_use;
};

TEST_F(Rebuilding, CopiesOnlyWhatIsInUse) {
  const RebuildResult result = run();
  EXPECT_TRUE(result.complete);
  EXPECT_EQ(result.written_bytes, kMirroredBytes + in_use[0].bytes() / 3);
  EXPECT_FALSE(assembled(drives)->degraded());
  EXPECT_TRUE(is_redundant(in_use[0]));
  EXPECT_TRUE(is_redundant(kMirroredBlock));
}

TEST_F(Rebuilding, ResumesWhereItStoppedWhetherOrNotTheDriveIsNamedAsAMember) {
  EXPECT_FALSE(run(stop_after_stripes(3)).complete);
  array = assembled(all_but(drives, 1), true);
  EXPECT_EQ(run(stop_after_stripes(6)).written_bytes, stripes(3).bytes() / 3);
  array = assembled(drives);
  EXPECT_EQ(array->members()[1].state, MemberState::kRebuilding);
  fill(in_use[0], 1);
  EXPECT_EQ(run().written_bytes, stripes(2).bytes() / 3);
  EXPECT_TRUE(is_redundant(in_use[0], 1));
}

TEST_F(Rebuilding, StartsOverIfTheDriveHasMissedWrites) {
  EXPECT_FALSE(run(stop_after_stripes(6)).complete);
  array = assembled(all_but(drives, 1), true);
  fill(in_use[0], 1);
  array = assembled(all_but(drives, 1), true);
  EXPECT_TRUE(run().complete);
  EXPECT_TRUE(is_redundant(in_use[0], 1));
}

TEST_F(Rebuilding, AHalfBuiltMemberIsNeverReliedOn) {
  EXPECT_FALSE(run(stop_after_stripes(2)).complete);
  EXPECT_TRUE(holds(*assembled(drives), in_use[0]));
  EXPECT_HOLDS(refusal_of([&] { assembled(all_but(drives, 3), true); }), "not yet rebuilt");
}

TEST_F(Rebuilding, AStopBeforeAnyOfItsWritesCanBeFinished) {
  std::vector<TestDrives> states;
  for (const auto& drive : drives) {
    drive->before_write = [&](const IoRequest&) { states.push_back(copies_of(drives)); };
  }
  run();
  ASSERT_GT(states.size(), 30U);
  for (const TestDrives& state : states) {
    drives = state;
    EXPECT_TRUE(holds(*assembled(drives, true), in_use[0]));
    array = assembled(all_but(drives, 1), true);
    EXPECT_TRUE(run().complete);
    EXPECT_TRUE(holds(*assembled(all_but(drives, 2), true), in_use[0]));
  }
}

TEST_F(Rebuilding, AnUnfitDriveIsRefusedUnwritten) {
  drives[1] = blank("small", kMemberBytes - kMiB);
  EXPECT_HOLDS(refusal_of([&] { run(); }), "small: is too small");
  EXPECT_EQ(drives[1]->written_bytes, 0U);
  drives[1] = blank("locked");
  drives[1]->set_read_only();
  EXPECT_HOLDS(refusal_of([&] { run(); }), "locked: is read-only");
  drives[1] = blank("spare");
  run();
  EXPECT_HOLDS(refusal_of([&] { begin_rebuild(*array, blank("more")); }), "nothing to rebuild");
}

TEST_F(Rebuilding, ANewDriveThatDiesCanBeReplacedInTurn) {
  const auto kill = [&](uint64_t done, uint64_t) {
    drives[1]->dead = done > kMirroredBytes;
    return true;
  };
  EXPECT_HOLDS(refusal_of([&] { run(kill); }), "spare: failed during the rebuild");
  drives[1] = blank("second");
  EXPECT_TRUE(run().complete);
  EXPECT_TRUE(is_redundant(in_use[0]));
}

TEST_F(Rebuilding, ABadSectorOnASurvivorCostsOneRow) {
  const Stripe stripe = array->map().stripe_at(stripes(4).end());
  drives[2]->unreadable.push_back({array->map().chunk_start(stripe, 2), 1});
  EXPECT_EQ(run().lost_blocks, 1U);
  const Sector after = stripe.extent.start + array->map().row_sectors();
  EXPECT_TRUE(is_redundant(stripes(4)));
  EXPECT_TRUE(is_redundant({after, in_use[0].end() - after}));
}

TEST_F(Rebuilding, ASurvivorThatVanishesStopsItWithNothingLost) {
  const auto unplug = [&](uint64_t done, uint64_t) {
    drives[3]->dead = done > kMirroredBytes;
    return true;
  };
  EXPECT_HOLDS(refusal_of([&] { run(unplug); }), "drive3: has stopped answering");
  drives[3]->dead = false;
  array = assembled(drives);
  EXPECT_EQ(run().lost_blocks, 0U);
  EXPECT_TRUE(is_redundant(in_use[0]));
}

}  // namespace
}  // namespace tracklfs::test
