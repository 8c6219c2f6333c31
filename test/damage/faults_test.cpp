// Failed writes and flushes, and drives that vanish, are in the crash simulator.
#include "cleaner/cleaner.hpp"
#include "damage/damage_fixture.hpp"

namespace tracklfs::test {
namespace {

using Fate = FallibleDrive::Fate;

class Faults : public DamageFixture {
 protected:
  std::vector<uint64_t> unreadable_blocks(Volume& volume, const std::string& path) const {
    std::vector<uint64_t> blocks;
    const Sightings seen = look_at(volume, true);
    expect_no_wrong_byte(seen);
    for (const auto& [index, digest] : seen.at(path).digests) {
      if (digest == kUnreadable) {
        blocks.push_back(index.value);
      }
    }
    return blocks;
  }
};

TEST_F(Faults, DamagedDataGivesEioForThatBlockAloneAndTheLogNamesTheFile) {
  flip_bit(specimen->block("/home/big", 5));
  bad_sectors.push_back(specimen->block("/home/big", 30).pointer.sector() + 3);
  Volume volume(*drive, clock, kForWriting);
  EXPECT_EQ(unreadable_blocks(volume, "/home/big"), (std::vector<uint64_t>{5, 30}));
  EXPECT_TRUE(mentions(logged, "/home/big: the block at byte 20480"));
  EXPECT_TRUE(mentions(logged, "/home/big: the block at byte 122880"));
  EXPECT_EQ(volume.health().damaged_blocks(), 2U);
  EXPECT_TRUE(volume.is_writable());
}

TEST_F(Faults, TheLogNamesTheFileOnceEvenIfTheCleanerMetTheDamageFirst) {
  flip_bit(specimen->block("/home/big", 5));
  Volume volume(*drive, clock, kForWriting);
  Housekeeper(volume, {}).cleaner().clean(1);
  EXPECT_EQ(volume.health().damaged_blocks(), 1U);
  EXPECT_EQ(unreadable_blocks(volume, "/home/big"), std::vector<uint64_t>{5});
  EXPECT_TRUE(mentions(std::exchange(logged, ""), "/home/big"));
  unreadable_blocks(volume, "/home/big");
  EXPECT_EQ(logged, "");
}

TEST_F(Faults, TheCleanerGetsPastAnyDamagedBlockOfAFileAndAnyDamagedSummary) {
  std::vector<Sector> places{specimen->block("/home/big", 0, 1).pointer.sector(),
                             specimen->block("/home/big", 2).pointer.sector(),
                             specimen->block("/crowd").pointer.sector(),
                             specimen->block("/home/link").pointer.sector()};
  std::ranges::transform(specimen->segments, std::back_inserter(places), &Extent::start);
  for (const Sector place : places) {
    start_from(Specimen::clean());
    flip_bit(place);
    const Words harmed = harmed_paths();
    EXPECT_TRUE(use_volume(*drive)) << logged;
    EXPECT_EQ(harmed_paths(), harmed);
  }
}

// Were it to succeed, the old bytes would come back once the drive reads the block again.
TEST_F(Faults, ChangingPartOfAnUnreadableBlockFailsAndChangingAllOfItWorks) {
  const InodeNumber file = specimen->inode("/home/big");
  const uint64_t offset = 5 * kBlockBytes;
  const Sector place = specimen->block("/home/big", 5).pointer.sector();
  Volume volume(*drive, clock, kForWriting);
  bad_sectors = {place};
  EXPECT_EQ(error_from([&] { volume.files().write(file, offset, text_bytes("part")); }), EIO);
  EXPECT_EQ(error_from([&] { volume.files().punch_hole(file, offset + 9, 9); }), EIO);
  EXPECT_EQ(error_from([&] { volume.inodes().change(file, {.size = offset + 9}); }), EIO);
  bad_sectors.clear();
  EXPECT_EQ(harmed_paths(look_at(volume)), Words{});

  bad_sectors = {place};
  volume.inodes().change(file, {.size = offset});
  volume.close();
  EXPECT_EQ(check().text(), "");
}

TEST_F(Faults, ReplayNeedsNoDamagedBlockThatWasOverwrittenAndThenZeroedInPart) {
  const InodeNumber file = specimen->inode("/home/big");
  const uint64_t offset = 5 * kBlockBytes;
  for (const bool truncates : {true, false}) {
    start_from(Specimen::clean());
    flip_bit(specimen->block("/home/big", 5));
    {
      Volume volume(*drive, clock, kForWriting);
      volume.files().write(file, offset, text_bytes(std::string(kBlockBytes, 'B')));
      if (truncates) {
        volume.inodes().change(file, {.size = offset + 9});
      } else {
        volume.files().punch_hole(file, offset + 9, 9);
      }
      volume.syncer().sync_file(kRootInode);
    }
    EXPECT_EQ(check().text(), "");
    Volume volume(*drive, clock, kForWriting);
    std::array<std::byte, 9> kept{};
    volume.files().read(file, offset, kept);
    EXPECT_EQ(as_text(kept), "BBBBBBBBB");
  }
}

TEST_F(Faults, LostAndMisdirectedWritesGiveErrorsAndNeverOldOrForeignBytes) {
  uint64_t harmed = 0;
  for (uint64_t seed = 0; seed < 40 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    start_from(Specimen::clean());
    Random random(seed);
    drive->choose_fates([&](const IoRequest& request) {
      const bool strays = request.kind == IoRequest::Kind::kWrite &&
                          specimen->super.shape().segment_area.contains(request.start) &&
                          random.chance(0.15);
      const Fate stray = seed % 2 == 0 ? Fate::kLost : Fate::kMisdirected;
      return strays ? stray : Fate::kDone;
    });
    use_volume(*drive);  // the cleaner moves the specimen's blocks
    drive->choose_fates({});
    const Sightings seen = look_at_damaged(*drive);
    expect_no_wrong_byte(seen);
    const bool has_harm = !harmed_paths(seen).empty();
    harmed += has_harm ? 1 : 0;
    EXPECT_TRUE(repair().has_losses() || !has_harm);
    expect_no_wrong_byte(look_at_damaged(*drive));
  }
  EXPECT_GT(harmed, 10U);
}

TEST_F(Faults, ReadsThatFailOnlyNowAndThenLoseNothing) {
  uint64_t refused = 0;
  for (uint64_t seed = 0; seed < 40 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    start_from(Specimen::crashed());
    Random random(seed);
    drive->choose_fates([&](const IoRequest& request) {
      const bool fails = request.kind == IoRequest::Kind::kRead && random.chance(0.2);
      return fails ? Fate::kFailed : Fate::kDone;
    });
    refused += use_volume(*drive) ? 0 : 1;
    drive->choose_fates({});
    EXPECT_EQ(harmed_paths(), Words{});
    EXPECT_FALSE(repair().has_losses());
  }
  EXPECT_GT(refused, 0U);
  EXPECT_LT(refused, 40U);
}

// Going on from the older slot would reuse segments that the newer one refers to.
TEST_F(Faults, AMountThatCouldNotReadTheNewerCheckpointAtFirstWritesNothing) {
  ASSERT_TRUE(use_volume(*drive));
  edit_sectors({kCheckpointSectors[1], kSectorsPerBlock},
               [&](MutableBytes slot) { copy_bytes(slot, bytes_of(specimen->checkpoint)); });
  bool has_failed = false;
  drive->choose_fates([&](const IoRequest& request) {
    EXPECT_NE(request.kind, IoRequest::Kind::kWrite);
    const bool fails = request.start == kCheckpointSectors[0] && !std::exchange(has_failed, true);
    return fails ? Fate::kFailed : Fate::kDone;
  });
  EXPECT_EQ(error_from([&] { const Volume volume(*drive, clock, kForWriting); }), EIO);
}

TEST_F(Faults, AMountThatCannotReadItsCheckpointASecondTimeWritesNothing) {
  for (const bool other_is_readable : {true, false}) {
    start_from(Specimen::clean());
    ASSERT_TRUE(use_volume(*drive));
    edit_sectors({kCheckpointSectors[1], kSectorsPerBlock},
                 [&](MutableBytes slot) { copy_bytes(slot, bytes_of(specimen->checkpoint)); });
    unsigned reads = 0;
    drive->choose_fates([&](const IoRequest& request) {
      EXPECT_NE(request.kind, IoRequest::Kind::kWrite);
      const bool fails = (request.start == kCheckpointSectors[0] && ++reads > 1) ||
                         (request.start == kCheckpointSectors[1] && !other_is_readable);
      return fails ? Fate::kFailed : Fate::kDone;
    });
    EXPECT_EQ(error_from([&] { const Volume volume(*drive, clock, kForWriting); }), EIO);
  }
}

TEST_F(Faults, ADamagedCommitBeforeTheLastIsReportedAndNotTakenForTheEnd) {
  const std::vector<RecoveredCommit>& commits = Specimen::crashed().commits;
  for (size_t index = 0; index + 1 < commits.size(); ++index) {
    start_from(Specimen::crashed());
    flip_bit(commits[index].extent.start);
    EXPECT_EQ(error_from([&] { const Volume volume(*drive, clock, kForWriting); }), EUCLEAN);
    const Sightings seen = look_at_damaged(*drive);
    EXPECT_TRUE(mentions(logged, "a journal commit is damaged"));
    EXPECT_EQ(seen.contains("/recent"), index > 0);
    EXPECT_TRUE(needs_check(*drive, clock));
    EXPECT_TRUE(repair().has_losses());
    EXPECT_TRUE(use_volume(*drive));
  }
}

}  // namespace
}  // namespace tracklfs::test
