// Resizing a single drive, in memory.
#include "maintenance/resize.hpp"

#include <map>

#include "check/check.hpp"
#include "lfs/io/far_superblocks.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/test_volume.hpp"
#include "maintenance/align.hpp"
#include "raid/array_rig.hpp"

namespace tracklfs::test {
namespace {

constexpr uint64_t kSmallBytes = 32 * kMiB;

class Resizing : public testing::Test {
 protected:
  explicit Resizing(TestSetup setup = {}) : disk(std::move(setup)) {}

  ResizeResult resize(std::optional<uint64_t> bytes, const Progress& progress = {}) {
    return resize_volume(*disk.volume, disk.housekeeper->cleaner(), bytes, progress);
  }

  void grow_tenfold() {
    disk.memory.use_size(10 * kSmallBytes);
    resize(std::nullopt);
  }

  void add_file(uint64_t bytes) {
    const std::string name = std::to_string(++added_);
    files[name] = random_text(random, bytes);
    ASSERT_EQ(disk.write(disk.create(name), 0, files[name]), bytes);
  }

  // Spreads `bytes` of files over four times as much of the volume.
  void scatter(uint64_t bytes) {
    const InodeNumber ballast = disk.create("ballast");
    for (uint64_t done = 0; done < bytes; done += 256 * kKiB) {
      disk.write(ballast, 3 * done, std::string(768 * kKiB, 'b'));
      add_file(256 * kKiB);
      disk->syncer().sync_all();
      disk.catch_up();
    }
    disk->names().unlink(kRootInode, "ballast");
  }

  InodeNumber inode_of(const std::string& name, InodeNumber directory = kRootInode) {
    const InodeNumber inode = disk->names().lookup(directory, name).value().inode;
    disk->inodes().forget(inode, 1);
    return inode;
  }

  void expect_files_in(InodeNumber directory, const std::map<std::string, std::string>& wanted) {
    for (const auto& [name, contents] : wanted) {
      ASSERT_TRUE(disk.read(inode_of(name, directory)) == contents) << name;
    }
  }

  // After a crash, with the device cut to the volume's size.
  void expect_whole() {
    disk->syncer().sync_all();
    disk.memory.use_size(disk->shape().volume_sectors * kSectorBytes);
    const CheckReport report = check_volume(disk.device(), disk.clock, {.verify_data = true});
    EXPECT_TRUE(report.clean() && report.notes.empty()) << report.text();
    disk.mount();
    expect_files_in(kRootInode, files);
  }

  uint64_t total_blocks() { return disk->space().total_blocks; }

  uint64_t least_size_in_refusal() {
    const std::string refusal = refusal_of([&] { resize(kMiB); });
    return std::stoull(refusal.substr(refusal.find("least size is ") + 14));
  }

  TestVolume disk;
  Random random{1};
  std::map<std::string, std::string> files;

 private:
  uint64_t added_ = 0;
};

TEST_F(Resizing, AFullVolumeGrowsTenfoldAndShrinksBackWithNoSpaceLost) {
  const uint64_t total = total_blocks();
  add_file(disk->space().available_blocks * kBlockBytes);
  disk.memory.use_size(10 * kSmallBytes);
  EXPECT_EQ(unused_bytes(*disk.volume), 9 * kSmallBytes);
  EXPECT_EQ(resize(std::nullopt).moved_bytes, 0U);
  EXPECT_EQ(unused_bytes(*disk.volume), 0U);
  EXPECT_GT(total_blocks(), 10 * total);
  expect_whole();

  disk->names().unlink(kRootInode, "1");
  files.clear();
  scatter(16 * kMiB);
  EXPECT_EQ(resize(kSmallBytes).new_bytes, kSmallBytes);
  expect_whole();
  EXPECT_NEAR(static_cast<double>(total_blocks()), static_cast<double>(total), 32);
}

TEST_F(Resizing, GrowingFarWritesLittleButTheNewPagesAndTheirTwins) {
  disk.setup.volume.cache_bytes = kMinCacheBytes;  // an eighth of the pages do not fit
  disk.remount();
  disk.memory.use_size(2500 * kSmallBytes);
  const uint64_t before = disk.cost().metadata_bytes;
  resize(std::nullopt);
  EXPECT_LT(disk.cost().metadata_bytes - before, 5 * disk->shape().usage_pages * kBlockBytes);
}

TEST_F(Resizing, ShrinkingMovesOnlyWhatLiesBeyondTheEnd) {
  grow_tenfold();
  add_file(20 * kMiB);
  disk.remount();
  EXPECT_LT(resize(2 * kSmallBytes).moved_bytes, 256 * kKiB);  // twins, and one far superblock
  expect_whole();
}

TEST_F(Resizing, ARefusalMovesNothingAndNamesASizeThatIsJustEnough) {
  grow_tenfold();
  scatter(14 * kMiB);
  disk.remount();
  const uint64_t total = total_blocks();
  const uint64_t moved = disk.cost().cleaner_written_bytes;
  const uint64_t least = least_size_in_refusal();
  EXPECT_EQ(error_from([&] { resize(least - 2 * kMiB); }), ENOSPC);
  EXPECT_HOLDS(refusal_of([&] { resize(11 * kSmallBytes); }), "enlarge the device");
  EXPECT_EQ(total_blocks(), total);
  EXPECT_EQ(disk.cost().cleaner_written_bytes, moved);

  resize(least);
  EXPECT_LT(disk->space().available_blocks * kBlockBytes, 2 * kMiB);
  expect_whole();
}

TEST_F(Resizing, SnapshotsKeepWhatLayBeyondTheEnd) {
  grow_tenfold();
  scatter(12 * kMiB);
  disk->snapshots().create({.name = "before"});
  const auto before = files;
  for (int number = 1; number <= 48; number += 2) {
    disk->names().unlink(kRootInode, std::to_string(number));
    files.erase(std::to_string(number));
  }
  resize(kSmallBytes);
  expect_whole();
  expect_files_in(inode_of("before", kSnapshotsInode), before);

  grow_tenfold();
  scatter(10 * kMiB);  // takes the addresses by which the snapshot knows its blocks
  disk.remount();
  disk->snapshots().roll_back("before");
  files = before;
  resize(kSmallBytes);
  expect_whole();
}

TEST_F(Resizing, WritersGetOnlyTheNewSizeMeanwhileAndAllOfTheOldAfterAnInterruption) {
  grow_tenfold();
  scatter(12 * kMiB);
  const uint64_t total = total_blocks();
  const Progress stop_late = [&](uint64_t done, uint64_t all) {
    EXPECT_LT(total_blocks() * kBlockBytes, kSmallBytes);
    return done + 2 < all;
  };
  EXPECT_EQ(error_from([&] { resize(kSmallBytes, stop_late); }), EINTR);
  EXPECT_GE(total_blocks(), total);
  expect_whole();
}

TEST_F(Resizing, AligningMeanwhileLeavesNoPageBeyondTheEnd) {
  grow_tenfold();
  TrackMap tracks;
  tracks.append(TrackRun{Sector{0}, 281, 10 * kSmallBytes / kSectorBytes / 281});
  resize(kSmallBytes, [&](uint64_t done, uint64_t) {
    if (done == 3) {
      align_segments(*disk.volume, disk.housekeeper->cleaner(), {.tracks = tracks});
    }
    return true;
  });
  EXPECT_GT(disk->totals().aligned_sectors, 0U);
  EXPECT_EQ(disk.parts().store.transact(
                [&](const Transaction& tx) { return disk.parts().usage.stored_pages(tx); }),
            disk->shape().usage_pages);
  expect_whole();
}

TEST_F(Resizing, AMountOrRemountAfterACrashGivesTheVolumeAllTheSpaceOfItsSize) {
  disk.memory.use_size(10 * kSmallBytes);
  std::optional<MemoryDevice> growing;
  std::optional<MemoryDevice> shrinking;
  const auto crash_halfway = [&](std::optional<MemoryDevice>& left) {
    return [&](uint64_t done, uint64_t all) {
      if (all > 0 && done == all / 2 && !left) {
        disk->checkpoint(CheckpointReason::kRequest);
        left.emplace(disk.memory);
      }
      return true;
    };
  };
  resize(std::nullopt, crash_halfway(growing));
  const uint64_t total = total_blocks();
  resize(kSmallBytes, crash_halfway(shrinking));
  for (MemoryDevice* left : {&growing.value(), &shrinking.value()}) {
    EXPECT_TRUE(check_volume(*left, disk.clock, {}).clean());
    MemoryDevice copy(*left);
    const uint64_t after_mount = Volume(*left, disk.clock, {}).space().total_blocks;
    EXPECT_NEAR(static_cast<double>(after_mount), static_cast<double>(total), 64);

    Volume remounted(copy, disk.clock, {.read_only = true});
    EXPECT_LT(remounted.space().total_blocks, after_mount);
    remounted.set_read_only(false);
    EXPECT_EQ(remounted.space().total_blocks, after_mount);
    remounted.close();
    EXPECT_TRUE(check_volume(copy, disk.clock, {}).clean());
  }
}

TEST_F(Resizing, DamageBeyondTheEndFailsAShrinkAndLeavesTheSize) {
  grow_tenfold();
  scatter(12 * kMiB);
  disk.remount();
  const InodeNumber last = inode_of("48");
  const Owner owner{TreeKind::kContents, last, disk->inodes().stat(last).incarnation};
  const Sector place = disk->relocator().find(owner).value().location.start();
  ASSERT_GT(byte_offset(place), kSmallBytes);
  disk.memory.poke(byte_offset(place), text_bytes("rotten"));
  files.erase("48");

  EXPECT_EQ(error_from([&] { resize(kSmallBytes); }), EUCLEAN);
  EXPECT_EQ(disk->shape().volume_sectors * kSectorBytes, 10 * kSmallBytes);
  EXPECT_TRUE(disk->is_writable());
  disk->names().unlink(kRootInode, "48");
  resize(kSmallBytes);
  expect_files_in(kRootInode, files);
}

TEST_F(Resizing, TheLastFarSuperblockAloneTellsThePresentSize) {
  for (const uint64_t bytes : {10 * kSmallBytes, 2 * kSmallBytes}) {
    disk.memory.use_size(10 * kSmallBytes);
    resize(bytes);
    MemoryDevice overwritten(disk.memory);
    overwritten.discard({Sector{0}, 9 * kMiB / kSectorBytes});
    EXPECT_EQ(find_far_superblock(overwritten).value().super.volume_sectors * kSectorBytes, bytes);
  }
}

TEST_F(Resizing, ATornChangeOfSizeOrNamesIsMendedByTheNextMount) {
  const Superblock before = disk->superblock();
  grow_tenfold();
  disk->set_label("new");
  disk->close();
  disk.memory.poke(0, bytes_of(before).first(kSectorBytes));
  disk.mount();
  EXPECT_EQ(disk->superblock().label_text(), "new");
  expect_whole();
}

TEST(ResizingAnOldVolume, LeavesItsFeaturesAlone) {
  TestVolume disk({.format = {.far_superblocks = false, .seed = 1, .twins = false}});
  disk.memory.use_size(10 * kSmallBytes);
  resize_volume(*disk.volume, disk.housekeeper->cleaner(), std::nullopt);
  const Superblock super = load_superblock(disk.device(), false);
  EXPECT_EQ(super.volume_sectors * kSectorBytes, 10 * kSmallBytes);
  EXPECT_EQ(super.read_only_features | super.incompatible_features, 0U);
}

class ResizingWithSatellites : public Resizing {
 protected:
  ResizingWithSatellites()
      : Resizing({.device_bytes = 10 * kSmallBytes,
                  .model = "atlas10k+scaled",
                  .probe = false,
                  .format = {.journal_bytes = 2 * kMiB, .satellites = true, .seed = 1}}) {}
};

TEST_F(ResizingWithSatellites, CommitsGoToTheNewPlacesAndAreFoundThere) {
  for (const uint64_t bytes : {2 * kSmallBytes, 10 * kSmallBytes}) {
    resize(bytes);
    for (const Extent satellite : disk->superblock().satellites()) {
      add_file(kBlockBytes);
      disk.parts().stream.journal()->note_other_io(satellite.end());
      disk->syncer().sync_all();
    }
    EXPECT_GT(disk->journal()->stats().satellite_commits, 0U);
    disk.mount();
    expect_files_in(kRootInode, files);
  }
  EXPECT_TRUE(check_volume(disk.device(), disk.clock, {}).clean());
}

}  // namespace
}  // namespace tracklfs::test
