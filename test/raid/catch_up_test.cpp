// A mirror's member that comes back.
#include "maintenance/catch_up.hpp"

#include "maintenance/housekeeper.hpp"
#include "maintenance/rebuild.hpp"
#include "raid/mirror_rig.hpp"

namespace tracklfs::test {
namespace {

class CatchUp : public MirrorRig {
 protected:
  void fill_mirror(size_t members) {
    format_mirror(members);
    for (size_t file = 0; file < 8; ++file) {
      put_file(fmt::format("old{}", file), kMiB);
    }
    volume->close();
    mount(drives);
  }

  RebuildResult catch_up(const Progress& progress = {}) {
    const Drive drive = next_to_catch_up(*array);
    EXPECT_TRUE(drive);
    return drive ? rebuild_member(*volume, drive, progress) : RebuildResult{};
  }
};

TEST_F(CatchUp, OnlyWhatChangedIsCopied) {
  fill_mirror(2);
  mount({drives[0]});
  put_file("new", 300'000);
  put_file("old3", kMiB);
  put_file("in the journal", 100);
  mount(drives);
  const uint64_t written = drives[1]->written_bytes;
  const RebuildResult result = catch_up();
  EXPECT_TRUE(result.complete);
  EXPECT_LT(result.written_bytes, 2 * kMiB);
  EXPECT_LT(drives[1]->written_bytes - written, 2 * kMiB + byte_offset(kFixedAreaEnd));
  EXPECT_FALSE(array->degraded());
  EXPECT_TRUE(is_whole_on_each());
}

TEST_F(CatchUp, AMemberThatWasDroppedComesBackWithoutAMount) {
  fill_mirror(2);
  drives[0]->dead = true;
  put_file("new", 300'000);
  put_file("in the journal", 100);
  drives[0]->dead = false;
  EXPECT_FALSE(take_back(*array, blank("blank")));
  EXPECT_FALSE(take_back(*array, drives[1]));
  ASSERT_TRUE(take_back(*array, drives[0]));
  EXPECT_LT(catch_up().written_bytes, kMiB);
  EXPECT_GT(array->members()[0].total(), 0U);
  EXPECT_TRUE(is_whole_on_each());
}

TEST_F(CatchUp, WithoutACheckpointTheJournalIsCopiedToo) {
  fill_mirror(2);
  mount({drives[0]});
  put_file("new", 900'000);
  put_file("in the journal", 100);
  mount(drives, true);
  EXPECT_LT(catch_up().written_bytes, kMirroredBytes + 2 * kMiB);
  EXPECT_TRUE(is_whole_on_each());
}

TEST_F(CatchUp, WhatTheCleanerMovedOnAFullVolumeIsCopied) {
  format_mirror(2);
  while (volume->space().available_blocks * kBlockBytes > 200'000) {
    put_file(fmt::format("file{}", files.size()), 50'000);
  }
  mount({drives[1]});
  {
    Housekeeper housekeeper(*volume, {});
    Random random(1);
    while (volume->meter().totals().cleaner_written_bytes < kMiB) {
      put_file(fmt::format("file{}", random.below(files.size())), 50'000);
      housekeeper.step();
    }
  }
  mount(drives);
  EXPECT_TRUE(catch_up().complete);
  EXPECT_TRUE(is_whole_on_each());
}

// By then its own checkpoint is new, and says nothing of what it lacks.
TEST_F(CatchUp, AMemberThatLeavesAgainPartWayStillGetsAllThatItMissed) {
  fill_mirror(2);
  mount({drives[0]});
  put_file("first", 900'000);
  mount(drives);
  EXPECT_FALSE(catch_up([](uint64_t, uint64_t) { return false; }).complete);
  EXPECT_HOLDS(refusal_of([&] { assembled({drives[1]}, true); }), "not yet rebuilt");
  volume->checkpoint(CheckpointReason::kRequest);
  volume->checkpoint(CheckpointReason::kRequest);
  mount({drives[0]});
  put_file("second", 900'000);
  mount(drives);
  EXPECT_LT(catch_up().written_bytes, 3 * kMiB);
  EXPECT_TRUE(is_whole_on_each());
}

TEST_F(CatchUp, TwoMembersThatLeftAtDifferentTimesCatchUpInTurn) {
  fill_mirror(3);
  mount({drives[0], drives[1]});
  put_file("first", 900'000);
  volume->close();
  mount({drives[0], drives[1]});
  mount({drives[1]});
  put_file("second", 900'000);
  mount(drives);
  const uint64_t shorter_absence = catch_up().written_bytes;
  EXPECT_GT(catch_up().written_bytes, shorter_absence);
  EXPECT_FALSE(next_to_catch_up(*array));
  EXPECT_TRUE(is_whole_on_each());
}

TEST_F(CatchUp, AnOldCopyOfAMemberCatchesUpFromItsOwnTime) {
  fill_mirror(2);
  const TestDrives backup = copies_of({drives[1]});
  mount(drives);
  put_file("new", 900'000);
  volume->close();
  drives[1] = backup.front();
  mount(drives);
  EXPECT_TRUE(catch_up().complete);
  EXPECT_TRUE(is_whole_on_each());
}

TEST_F(CatchUp, AHalfThatWasWrittenAloneOrThatARepairPassedByIsNotTakenBack) {
  fill_mirror(2);
  const TestDrives apart = copies_of({drives[1]});
  mount(apart);
  mount({drives[0]});
  EXPECT_FALSE(take_back(*array, apart.front()));
  array->member_set().rule_out_catching_up();
  EXPECT_FALSE(take_back(*array, drives[1]));
  EXPECT_HOLDS(refusal_of([&] { assembled(drives); }), "drive1: is stale");
}

}  // namespace
}  // namespace tracklfs::test
