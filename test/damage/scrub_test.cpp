#include "check/scrub.hpp"

#include <thread>

#include "damage/damage_fixture.hpp"

namespace tracklfs::test {
namespace {

using Scrub = DamageFixture;

TEST_F(Scrub, FindsNothingOnASoundVolume) {
  for (const VolumeOptions& options : {kForReading, kForWriting}) {
    start_from(Specimen::crashed());
    Volume volume(*drive, clock, options);
    const CheckReport report = scrub_volume(volume);
    EXPECT_EQ(report.text(), "");
    EXPECT_GT(report.stored_blocks, 100U);
  }
}

TEST_F(Scrub, NoticesEveryBlockInUseEvenIfMemoryHoldsAGoodCopy) {
  Volume volume(*drive, clock, kForReading);
  look_at(volume);
  for (const LiveBlock& block : specimen->blocks) {
    flip_bit(block);
    EXPECT_FALSE(scrub_volume(volume).clean()) << "at sector " << block.pointer.sector().value;
    EXPECT_EQ(volume.health().damaged_blocks(), 1U);
    flip_bit(block);
  }
}

TEST_F(Scrub, NamesDamagedFilesAndForgetsThemOnceTheyAreDeleted) {
  flip_bit(specimen->block("/home/big", 9));
  bad_sectors.push_back(specimen->block("/home/big", 2).pointer.sector());
  Volume volume(*drive, clock, kForWriting);
  EXPECT_EQ(scrub_volume(volume).text(), "/home/big: damaged blocks: 2, the first at byte 8192\n");
  EXPECT_EQ(volume.health().damaged_blocks(), 2U);
  volume.names().unlink(specimen->inode("/home"), "big");
  EXPECT_EQ(scrub_volume(volume).text(), "");
  EXPECT_EQ(volume.health().damaged_blocks(), 0U);
}

TEST_F(Scrub, AndFsckNameEveryHardLinkOfADamagedFile) {
  {
    Volume volume(*drive, clock, kForWriting);
    volume.names().link(specimen->inode("/home/big"), kRootInode, "second");
    volume.names().link(specimen->inode("/home/big"), specimen->inode("/home"), "third");
    volume.close();
  }
  flip_bit(specimen->block("/home/big", 9));
  Volume volume(*drive, clock, kForReading);
  for (const CheckReport& report : {scrub_volume(volume), check()}) {
    Words paths;
    std::ranges::transform(report.findings, std::back_inserter(paths), &Finding::path);
    std::ranges::sort(paths);
    EXPECT_EQ(paths, (Words{"/home/big", "/home/third", "/second"}));
  }
}

TEST_F(Scrub, NamesTheFilesOfADamagedInodeBlockAndNoticesTheFixedBlocks) {
  const std::string path = fmt::format("/crowd/{:_<200}", 20);
  flip_bit(
      specimen->block(TreeKind::kInodeTable, {}, specimen->inode(path).value / kInodesPerBlock));
  flip_bit(kSuperblockSectors[1]);
  flip_bit(specimen->segments.front().start);
  Volume volume(*drive, clock, kForReading);
  const std::string found = scrub_volume(volume).text();
  EXPECT_TRUE(mentions(found, path + ": its inode is damaged"));
  EXPECT_TRUE(mentions(found, "superblock"));
  EXPECT_TRUE(mentions(found, "summary"));
}

TEST_F(Scrub, OneThatIsStoppedKeepsTheCountOfDamage) {
  Volume volume(*drive, clock, kForWriting);
  volume.health().note_damage({1});
  const Progress stop = [](uint64_t, uint64_t) { return false; };
  EXPECT_EQ(error_from([&] { scrub_volume(volume, stop); }), EINTR);
  EXPECT_EQ(volume.health().damaged_blocks(), 1U);
}

TEST_F(Scrub, ConcurrentOverwritesAndCleaningRaiseNoFalseAlarm) {
  TestVolume disk({.device_bytes = kMinVolumeBytes});
  Random random(1);
  const InodeNumber file = disk.create("file");
  disk.write(file, 0, random_text(random, 5 * kMiB));
  std::atomic<bool> writing = true;
  const std::jthread writer([&] {
    for (int step = 0; step < 4000; ++step) {
      disk.write(file, random.below(5 * kMiB - 9000), random_text(random, 9000));
      disk.housekeeper->step();
    }
    writing = false;
  });
  while (writing && !HasFailure()) {
    EXPECT_EQ(scrub_volume(*disk.volume).text(), "");
  }
  EXPECT_GT(disk.cost().cleaned_segments, 100U);
}

}  // namespace
}  // namespace tracklfs::test
