// A mirror's member that comes back.
#include "maintenance/catch_up.hpp"

#include "check/repair.hpp"
#include "maintenance/attach.hpp"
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

  // Starts to rebuild the second member on a new drive, and stops behind the mirrored part.
  void rebuild_half_way() {
    drives[1] = blank("new", 2 * kMemberBytes);
    mount({drives[0]});
    const auto half_way = [](uint64_t done, uint64_t) { return done < kMirroredBytes + 4 * kMiB; };
    ASSERT_FALSE(rebuild_member(*volume, drives[1], half_way).complete);
  }

  // As when the copier writes what it read just before the commit.
  void commit_without_the_new_drive() {
    put_file("in the journal", 100);
    const Extent commits{kFixedAreaEnd, array->map().start() - kFixedAreaEnd};
    drives[1]->write(place_on(1, commits.start), AlignedBuffer::zeroed(commits.bytes()).bytes());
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

// So that a repair which is cut short has ruled out catching up too.
TEST_F(CatchUp, ARepairGivesNoticeBeforeItWrites) {
  fill_mirror(2);
  volume->close();
  volume.reset();
  drives[0]->corrupt(place_on(0, kCheckpointSectors[0]));
  array = assembled({drives[0]}, true);
  const uint64_t written = drives[0]->written_bytes;
  std::vector<uint64_t> notices;
  const auto note = [&] { notices.push_back(drives[0]->written_bytes); };
  EXPECT_TRUE(repair_volume(*array, clock, {}, RepairScope::kEverything, note).repaired);
  EXPECT_FALSE(repair_volume(*array, clock, {}, RepairScope::kEverything, note).repaired);
  EXPECT_EQ(notices, std::vector{written});
}

TEST_F(CatchUp, AMemberThatIsAheadIsNotTakenBackByOneThatHasNotHeard) {
  fill_mirror(2);
  volume->close();
  mount({drives[1]});
  put_file("new", 300'000);
  mount({drives[0]}, true);
  EXPECT_FALSE(take_back(*array, drives[1]));
  EXPECT_TRUE(is_whole_on({drives[1]}));
}

// What it took from the second may have overwritten segments that the first still uses.
TEST_F(CatchUp, AMemberThatBeganToFollowAnotherHistoryIsNotTakenBack) {
  fill_mirror(3);
  mount({drives[0], drives[1]});
  mount({drives[1]});
  ASSERT_TRUE(take_back(*array, drives[2]));
  for (unsigned mounts = 0; mounts < 8; ++mounts) {
    mount({drives[0]}, mounts == 0);
    ASSERT_FALSE(take_back(*array, drives[2])) << mounts;
  }
}

TEST_F(CatchUp, ACopyOfAMemberThatWasWrittenAloneIsNotTakenBack) {
  fill_mirror(2);
  const TestDrives backup = copies_of({drives[1]});
  mount(backup);
  for (unsigned mounts = 0; mounts < 8; ++mounts) {
    mount(drives);
  }
  volume.reset();
  EXPECT_HOLDS(refusal_of([&] { assembled({drives[0], backup[0]}); }), "drive1: is stale");
}

TEST_F(CatchUp, AMemberIsLeftWholeIfTheOtherCannotBeMounted) {
  fill_mirror(2);
  volume->close();
  mount({drives[0]});
  volume.reset();
  for (const Sector slot : kCheckpointSectors) {
    drives[0]->corrupt(place_on(0, slot));
  }
  array = assembled(drives);
  EXPECT_FALSE(next_to_catch_up(*array));
  EXPECT_TRUE(is_whole_on({drives[1]}));
}

TEST_F(CatchUp, AMirrorOfOneDriveGetsTheSectorsThatShareABlockWithItsJournal) {
  drives = {blank("first"), blank("second")};
  TrackMap tracks;
  tracks.append(TrackRun{{}, 257, kMemberBytes / kSectorBytes / 257});
  const Superblock super =
      format_volume(*drives[0], clock, {.tracks = tracks, .satellites = true, .seed = 1}).super;
  const Sector first = super.shape().segment_area.start;
  ASSERT_NE(first.value % kSectorsPerBlock, 0U);
  make_mirror_of(*drives[0], clock);
  mount({drives[0]});
  finish_making_mirror(*array);
  ASSERT_TRUE(rebuild_member(*volume, drives[1], {}).complete);

  const auto first_sector_on = [&](size_t member) {
    AlignedBuffer sector(kSectorBytes);
    drives[member]->read(first, sector.bytes());
    return std::string(as_text(sector.bytes()));
  };
  mount({drives[0]});
  {
    Housekeeper housekeeper(*volume, {});
    for (unsigned file = 0; first_sector_on(0) == first_sector_on(1); ++file) {
      ASSERT_LT(file, 1000U);
      put_file(fmt::format("file{}", file % 8), 300'000);
      housekeeper.step();
    }
  }
  mount(drives);
  EXPECT_TRUE(catch_up().complete);
  EXPECT_TRUE(first_sector_on(0) == first_sector_on(1));
  EXPECT_TRUE(is_whole_on_each());
}

TEST_F(CatchUp, ARebuildResumesThoughItsDriveWasNotNamedAsAMember) {
  fill_mirror(2);
  rebuild_half_way();
  volume->close();
  mount({drives[0]}, true);
  EXPECT_LT(rebuild_member(*volume, drives[1], {}).written_bytes, kMirroredBytes + 6 * kMiB);
  EXPECT_TRUE(is_whole_on_each());
}

TEST_F(CatchUp, ANewMemberIsNotActiveWhileItMayLackACommit) {
  fill_mirror(2);
  rebuild_half_way();
  commit_without_the_new_drive();
  TestDrives when_active;
  drives[0]->before_write = [&](const IoRequest&) {
    if (when_active.empty() && !array->degraded()) {
      when_active = copies_of({drives[1]});
    }
  };
  rebuild_member(*volume, drives[1], {});
  drives[0]->before_write = {};
  EXPECT_TRUE(is_whole_on(when_active));
}

TEST_F(CatchUp, ARebuildThatResumesWithoutACheckpointCopiesTheJournalAgain) {
  fill_mirror(2);
  rebuild_half_way();
  commit_without_the_new_drive();
  mount(drives, true);
  EXPECT_TRUE(rebuild_member(*volume, drives[1], {}).complete);
  EXPECT_TRUE(is_whole_on_each());
}

}  // namespace
}  // namespace tracklfs::test
