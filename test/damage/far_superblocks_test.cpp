// Volumes whose start has been overwritten.
#include "lfs/io/far_superblocks.hpp"

#include <fmt/ranges.h>

#include <filesystem>

#include "damage/live_damage.hpp"
#include "lfs/format/checksum.hpp"
#include "lfs/io/fixed_area.hpp"
#include "maintenance/align.hpp"
#include "maintenance/reserve.hpp"
#include "support/mount_fixture.hpp"

namespace tracklfs::test {
namespace {

constexpr Extent kFirst4MiB{Sector{0}, 4 * kMiB / kSectorBytes};

class FarSuperblocks : public LiveDamage {
 protected:
  // Files all over the volume, up to `share` of its space.
  Sightings fill(TestVolume& disk, double share) {
    const auto total = static_cast<double>(disk->space().total_blocks);
    for (uint64_t number = 0;
         static_cast<double>(disk->space().available_blocks) > (1 - share) * total + 64; ++number) {
      disk.write(disk.create(std::to_string(number)), 0, random_text(random, 200'000));
    }
    disk->close();
    return look_at(*disk.volume);
  }

  void expect_to_outlive_its_start(MemoryDevice image, const Sightings& truth) {
    zero_sectors(image, kFirst4MiB);
    EXPECT_EQ(error_from([&] { const Volume volume(image, clock, kForReading); }), EUCLEAN);
    EXPECT_TRUE(needs_check(image, clock));
    const CheckReport found = repair(image);
    EXPECT_FALSE(found.has_losses()) << found.text();
    EXPECT_EQ(changed_paths(truth, look_at_damaged(image)), Words{});
  }
};

TEST_F(FarSuperblocks, EveryLayoutHasOneBeyondItsJournalAndFewPlacesNeedSearching) {
  for (const uint64_t journal :
       {kMinJournalBytes, 6 * kMiB - 128 * kKiB, 128 * kMiB, kMaxJournalBytes}) {
    for (const uint64_t area : {kMinVolumeBytes / 2 + kBlockBytes, kGiB, 30 * kTiB}) {
      Superblock super{.read_only_features = kFeatureFarSuperblocks,
                       .volume_sectors = kFixedAreaEnd.value + (journal + area) / kSectorBytes,
                       .journal_start = kFixedAreaEnd.value,
                       .journal_sectors = journal / kSectorBytes,
                       .page_sectors = 12'000};
      ASSERT_FALSE(super.far_sectors().empty());
      EXPECT_GE(super.far_sectors().front(), super.shape().segment_area.start);
      EXPECT_GE(super.far_sectors().back().value, super.volume_sectors / 2);
      EXPECT_LE(possible_far_sectors({Sector{0}, super.volume_sectors}).size(), 80U);
    }
  }
}

TEST_F(FarSuperblocks, ZeroingTheFirst4MiBOfAFullVolumeCostsNothing) {
  TestVolume disk;
  const Sightings truth = fill(disk, 1);
  expect_to_outlive_its_start(disk.memory, truth);
}

TEST_F(FarSuperblocks, CommitsThatMayHaveGoneWithTheJournalAreReported) {
  MemoryDevice image(Specimen::crashed().image);
  zero_sectors(image, kFirst4MiB);
  const CheckReport found = repair(image);
  EXPECT_TRUE(found.has_losses());
  EXPECT_TRUE(mentions(found.text(), "its last commits may have been lost"));
  EXPECT_TRUE(look_at_damaged(image).contains("/home/nested/small"));
}

TEST_F(FarSuperblocks, TheTwinsOutliveDamageThatReachesTheCheckpointInTheLog) {
  TestVolume disk;
  for (int number = 0; number < 100; ++number) {
    disk.write(disk.create(std::to_string(number)), 0, std::to_string(number));
  }
  disk->close();
  const Sightings truth = look_at(*disk.volume);
  const Extent logged = read_checkpoints(disk.memory, disk->superblock())[0]->log_copy_extent();
  zero_sectors(disk.memory, {Sector{0}, logged.end().value});
  expect_to_outlive_its_start(disk.memory, truth);
}

TEST_F(FarSuperblocks, ACheckpointInAFileIsNoTwin) {
  TestVolume disk;
  CheckpointRecord forged = read_checkpoints(disk.memory, disk->superblock())[0].value();
  forged.generation += 100;
  set_checksum(std::as_writable_bytes(std::span(&forged, 1)));
  disk.write(disk.create("image"), 0, std::string(as_text(bytes_of(forged))));
  disk->close();
  expect_to_outlive_its_start(disk.memory, look_at(*disk.volume));
}

TEST_F(FarSuperblocks, GoingBackToAnEarlierCheckpointIsALoss) {
  TestVolume disk({.format = {.seed = 1, .twins = false}});
  const InodeNumber file = disk.create("file");
  disk.write(file, 0, "old");
  disk.remount();
  const auto logged = [&] {
    return read_checkpoints(disk.memory, disk->superblock())[0]->log_copy_extent();
  };
  const Extent of_mount = logged();
  disk.write(file, 0, "new");
  disk->close();
  // The newest that remains was written at an unmount, and so looks like the last.
  zero_sectors(disk.memory, logged());
  zero_sectors(disk.memory, of_mount);
  zero_sectors(disk.memory, kFirst4MiB);
  EXPECT_FALSE(repair_volume(disk.memory, clock, kForChecking, RepairScope::kLossless).repaired);
  EXPECT_TRUE(mentions(repair(disk.memory).text(), "any file may be an older version"));
}

TEST_F(FarSuperblocks, ADamagedOneIsFoundAndRestored) {
  TestVolume disk;
  disk->close();
  for (const Sector place : disk->superblock().far_sectors()) {
    zero_sectors(disk.memory, {place, 1});
    EXPECT_EQ(repair(disk.memory).text(),
              fmt::format("the superblock at offset {} is damaged\n", byte_offset(place)));
  }
}

TEST_F(FarSuperblocks, AWriterMendsABadSectorOfTheFirstButNotAnOverwrittenStart) {
  TestVolume disk;
  disk->close();
  const auto error_after = [&](Extent extent, const std::string& text, bool zero_slot = false) {
    MemoryDevice image(disk.memory);
    AlignedBuffer sectors = AlignedBuffer::zeroed(extent.bytes());
    copy_bytes(sectors.bytes(), text_bytes(text));
    image.write(extent.start, sectors.bytes());
    if (zero_slot) {
      zero_sectors(image, {kCheckpointSectors[0], kSectorsPerBlock});
    }
    const bool is_found = read_current_superblock(image).has_value();
    const int error = error_from([&] { Volume(image, clock, kForWriting).close(); });
    EXPECT_EQ(is_found, error == 0);
    EXPECT_EQ(read_superblocks(image)[0].has_value(), error == 0);
    return error;
  };
  for (Sector sector; sector.value < kSectorsPerBlock; ++sector) {
    EXPECT_EQ(error_after({sector, 1}, "rot"), 0) << sector.value;
  }
  EXPECT_EQ(error_after({Sector{0}, 1}, "rot", true), EUCLEAN);
  EXPECT_EQ(error_after({Sector{0}, 1}, std::string(510, '\0') + "\x55\xAA"), EUCLEAN);
  std::string partitioned(as_text(bytes_of(disk->superblock())).substr(0, kSectorBytes));
  partitioned[458] = 1;  // the first partition's length
  EXPECT_EQ(error_after({Sector{0}, 1}, partitioned), EUCLEAN);
  EXPECT_EQ(error_after({Sector{0}, kSectorsPerBlock}, ""), EUCLEAN);
}

TEST_F(FarSuperblocks, AChangeThatWasCutShortDoesNotComeBackWithABadSector) {
  TestVolume disk;
  disk->close();
  Superblock changed = disk->superblock();
  changed.incompatible_features |= kFeatureSatellites;
  update_superblocks(disk.memory, changed);
  write_superblock(disk.memory, kSuperblockSectors[0], disk->superblock());
  Volume(disk.memory, clock, kForWriting).close();
  EXPECT_EQ(check_volume(disk.memory, clock, kForChecking).notes, Words{});
  zero_sectors(disk.memory, {kSuperblockSectors[0], 1});
  EXPECT_TRUE(load_superblock(disk.memory, true).satellites().empty());
}

TEST_F(FarSuperblocks, AligningAndRemakingTheUsageTableLeaveTheirPlacesOut) {
  TestVolume disk;
  TrackMap tracks;
  tracks.append(TrackRun{Sector{0}, 150, 436});
  ASSERT_GT(
      align_segments(*disk.volume, disk.housekeeper->cleaner(), {.tracks = tracks}).aligned_bytes,
      16 * kMiB);
  disk->close();
  zero_sectors(disk.memory, pointer_to(*disk.volume, {TreeKind::kUsageTable}).extent());
  repair(disk.memory);
  disk.mount();
  const Sightings truth = fill(disk, 1);
  expect_to_outlive_its_start(disk.memory, truth);
}

TEST_F(FarSuperblocks, MklfsErasesThoseOfTheVolumeBefore) {
  TestVolume disk;
  disk->close();
  format_volume(disk.memory, clock, first_format(2));
  zero_sectors(disk.memory, kFirst4MiB);
  EXPECT_FALSE(find_far_superblock(disk.memory));
}

// Release 1's mklfs knows nothing of them.
TEST_F(FarSuperblocks, ThoseThatOutliveTheirVolumeNeverBringItBack) {
  for (const uint64_t journal : {kMinJournalBytes, 8 * kMiB}) {
    TestVolume disk;
    disk->close();
    FormatOptions later = first_format(2);
    later.journal_bytes = journal;
    if (journal != kMinJournalBytes) {
      disk.clock.sleep_for(std::chrono::seconds(2));
    }
    format_volume(disk.memory, disk.clock, later);
    write_superblock(disk.memory, disk->superblock().far_sectors().back(), disk->superblock());
    EXPECT_EQ(repair(disk.memory).text(), "");

    zero_sectors(disk.memory, kFirst4MiB);
    EXPECT_EQ(error_from([&] { repair_volume(disk.memory, clock, kForChecking); }), EUCLEAN);
    EXPECT_FALSE(read_superblocks(disk.memory)[0]);
  }
}

TEST_F(FarSuperblocks, OneThatDoesNotBelongInItsPlaceIsNotBelieved) {
  MemoryDevice image(32 * kMiB);
  write_superblock(image, sector_at(16 * kMiB), Specimen::clean().super);
  EXPECT_FALSE(find_far_superblock(image));
}

TEST_F(FarSuperblocks, TheUpgradeMovesFilesOutOfTheirWayAndSurvivesACutAtAnyWrite) {
  TestVolume disk({.device_bytes = 20 * kMiB, .format = first_format()});
  const Sightings truth = fill(disk, 0.95);
  FallibleDrive drive(disk.memory);
  std::vector<std::unique_ptr<FallibleDrive>> states;
  drive.observe_writes([&](const IoRequest&) { states.push_back(drive.after_power_cut(random)); });
  add_far_superblocks(drive, clock);
  expect_to_outlive_its_start(drive.contents(), truth);

  ASSERT_GT(states.size(), 8U);
  const CheckOptions quick{.verify_data = false, .cache_bytes = 2 * kMiB};
  for (const auto& state : states) {
    EXPECT_FALSE(check_volume(*state, clock, quick).has_losses());
    if (lacks_far_superblocks(*state, clock)) {
      add_far_superblocks(*state, clock);
    }
    Volume(*state, clock, kForWriting).close();
    EXPECT_EQ(check_volume(*state, clock, kForChecking).text(), "");
  }
}

TEST_F(FarSuperblocks, ReservingWorksWhereverTheLogsHeadsAreAndRefusesAFullVolume) {
  TestVolume disk({.format = first_format()});
  const Sightings truth = fill(disk, 0.1);
  const Extent wanted{disk->shape().segment_area.start, 4 * kMiB / kSectorBytes};
  reserve_extents(disk.memory, clock, {&wanted, 1});
  zero_sectors(disk.memory, wanted);
  EXPECT_EQ(check_volume(disk.memory, clock, kForChecking).text(), "");
  EXPECT_EQ(changed_paths(truth, look_at_damaged(disk.memory)), Words{});

  const Extent too_much{wanted.end(), 22 * kMiB / kSectorBytes};
  EXPECT_EQ(error_from([&] { reserve_extents(disk.memory, clock, {&too_much, 1}); }), ENOSPC);
}

class LostStart : public MountFixture {
 protected:
  void zero_start(const std::string& path, int spared_mebibytes = 0) const {
    run_checked({"dd", "if=/dev/zero", "of=" + path, "bs=1M",
                 fmt::format("seek={}", spared_mebibytes),
                 fmt::format("count={}", 4 - spared_mebibytes), "conv=notrunc"});
  }
  void write_files() {
    mount();
    ASSERT_TRUE(succeeds(shell("seq 100000 >numbers; mkdir -p a/b; echo text >a/b/c")));
    unmount();
  }
  void expect_repaired(const Words& fsck) {
    const ProcessResult repair = run_program(fsck);
    EXPECT_TRUE(exits_with(1, repair));
    EXPECT_TRUE(mentions(repair.output, ": repaired: "));
    mount();
    EXPECT_TRUE(succeeds(shell("seq 100000 | cmp numbers && grep -q text a/b/c")));
  }
};

TEST_F(LostStart, EveryToolPointsToFsckWhichBringsEverythingBack) {
  format("64M");
  write_files();
  zero_start(image);
  for (const Words& command : std::vector<Words>{{"mount.lfs", image, mount_point},
                                                 {"mount.lfs", image, mount_point, "-o", "ro"},
                                                 {"mount.lfs", "--identify", image},
                                                 {"lfsctl", "stat", image},
                                                 {"lfsctl", "health", image},
                                                 {"lfsctl", "scrub", image},
                                                 {"lfsctl", "dump", image},
                                                 {"lfsctl", "upgrade", image},
                                                 {"mklfs", image},
                                                 {"mklfs", "--size", "64M", image},
                                                 {"fsck.lfs", "-n", image}}) {
    SCOPED_TRACE(testing::PrintToString(command));
    const ProcessResult result = run_program(command);
    const std::string said = result.output + result.errors;
    EXPECT_NE(result.status, 0);
    EXPECT_TRUE(mentions(said, "damaged"));
    EXPECT_TRUE(mentions(said, "fsck.lfs -y"));
    EXPECT_TRUE(command[0] == "mklfs" || !mentions(said, "mklfs"));
  }
  expect_repaired({"fsck.lfs", "-y", image});
}

TEST_F(LostStart, OneBadSectorThereNeedsNoFsck) {
  format("64M");
  write_files();
  run_checked({"dd", "if=/dev/zero", "of=" + image, "bs=512", "count=1", "conv=notrunc"});
  EXPECT_TRUE(mentions(run_checked({"mount.lfs", "--identify", image}), "ID_FS_TYPE=lfs\n"));
  mount();
  EXPECT_TRUE(succeeds(shell("seq 100000 | cmp numbers && touch new")));
  unmount();
  EXPECT_TRUE(fsck_is_clean());
}

TEST_F(LostStart, DumpShowsTheFarSuperblocks) {
  format("64M");
  run_checked({"dd", "if=/dev/zero", "of=" + image, "bs=1M", "seek=56", "count=1", "conv=notrunc"});
  const std::string dump = run_checked({"lfsctl", "dump", image});
  EXPECT_TRUE(mentions(dump, "The far superblock at offset 8388608:"));
  EXPECT_TRUE(mentions(dump, "The far superblock at offset 58720256 is damaged."));
}

TEST_F(LostStart, FsckLeavesAnotherFileSystemAloneUntilItsSignatureIsErased) {
  REQUIRE(installed({"mkswap", "wipefs"}));
  format("64M");
  write_files();
  zero_start(image);
  run_checked({"mkswap", image});
  const ProcessResult refused = run_program({"fsck.lfs", "-y", image});
  EXPECT_TRUE(exits_with(8, refused));
  EXPECT_TRUE(mentions(refused.errors, "holds swap"));
  run_checked({"wipefs", "-a", image});
  expect_repaired({"fsck.lfs", "-y", image});
}

class UpgradedGolden : public LostStart, public testing::WithParamInterface<std::string> {};

TEST_P(UpgradedGolden, OutlivesTheStartOfEveryDrive) {
  REQUIRE(installed({"getfattr"}));
  const std::string folder = std::filesystem::absolute("test/golden");
  run_checked({"tar", "-C", scratch.path(), "-xzf",
               fmt::format("{}/format-1/{}.tar.gz", folder, GetParam())});
  const Words drives = GetParam().starts_with("array")
                           ? Words{scratch / "1.img", scratch / "2.img", scratch / "3.img"}
                           : Words{scratch / "disk.img"};
  device = fmt::format("{}", fmt::join(drives, ","));
  ASSERT_TRUE(succeeds(run_program({"lfsctl", "upgrade", device})));
  EXPECT_TRUE(fsck_is_clean());
  for (const std::string& drive : drives) {
    // These members have no room for far labels, so the first MiB, with the near ones, is spared.
    zero_start(drive, drives.size() > 1 ? 1 : 0);
  }
  EXPECT_TRUE(exits_with(1, run_program({"fsck.lfs", "-y", device})));
  mount();
  EXPECT_TRUE(
      succeeds(shell(fmt::format("'{}/describe.sh' . | diff $SCRATCH/contents.txt -", folder))));
}

INSTANTIATE_TEST_SUITE_P(Of, UpgradedGolden, testing::Values("clean", "crashed", "array-crashed"),
                         [](const auto& golden) {
                           std::string name = golden.param;
                           std::erase(name, '-');
                           return name;
                         });

}  // namespace
}  // namespace tracklfs::test
