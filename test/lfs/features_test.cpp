// What features do to the format, and what a crash leaves of flags, whiteouts and birth times.
#include <set>

#include "check/check.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/test_volume.hpp"
#include "maintenance/birth_times.hpp"
#include "maintenance/packed_xattrs.hpp"
#include "support/fallible_drive.hpp"

namespace tracklfs::test {
namespace {

uint64_t stored_features(TestVolume& disk) {
  return load_superblock(disk.device(), false).incompatible_features;
}

TEST(Features, AreSetByTheirFirstUseThatSucceeds) {
  TestVolume disk;
  const uint64_t before = stored_features(disk);
  const auto rename = [&] {
    disk->names().rename(kRootInode, "old", kRootInode, "new", RenameMode::kReplace, Whiteout{});
  };
  EXPECT_EQ(error_from(rename), ENOENT);
  const InodeNumber file = disk.create("old");
  EXPECT_EQ(error_from([&] { disk->inodes().set_flags(file, 0x80); }), EOPNOTSUPP);
  disk->set_read_only(true);
  EXPECT_EQ(error_from([&] { disk->inodes().set_flags(file, kNoDump); }), EROFS);
  disk->set_read_only(false);
  EXPECT_EQ(stored_features(disk), before);

  rename();
  EXPECT_EQ(stored_features(disk), before | kFeatureWhiteouts);
  disk->inodes().set_flags(file, kNoDump);
  EXPECT_EQ(stored_features(disk), before | kFeatureWhiteouts | kFeatureFileFlags);
}

TEST(Features, ReplayRepeatsFlagsWhiteoutsAndBirthTimes) {
  TestVolume disk;
  const InodeNumber folder = disk.create("folder", S_IFDIR);
  disk->inodes().set_flags(folder, kNoDump | kAppendOnly);
  const InodeNumber file = disk.create("old");
  disk.create("replaced");
  disk->names().rename(kRootInode, "old", kRootInode, "replaced", RenameMode::kReplace,
                       Whiteout{7, 8});
  const Stat child = disk->inodes().stat(disk.create("child", S_IFREG, folder));
  disk.write(file, 0, "written before the flag, and journalled after it");
  disk->inodes().set_flags(file, kImmutable);
  disk->syncer().sync_file(file);
  disk.clock.sleep_for(std::chrono::hours(1));
  disk.mount();

  EXPECT_GT(disk->replayed().records, 0U);
  EXPECT_EQ(disk->names().lookup(kRootInode, "replaced").value().flags, kImmutable);
  EXPECT_EQ(disk.read(file), "written before the flag, and journalled after it");
  const Stat whiteout = disk->names().lookup(kRootInode, "old").value();
  EXPECT_EQ(std::tuple(whiteout.mode, whiteout.device, whiteout.uid, whiteout.gid),
            std::tuple(uint32_t{S_IFCHR}, 0U, 7U, 8U));
  EXPECT_EQ(disk->inodes().stat(child.inode).flags, kNoDump);
  EXPECT_EQ(disk->inodes().stat(child.inode).btime, child.ctime);
}

TEST(Features, APowerCutDuringTheFirstUseLeavesAllOfItOrNothing) {
  TestVolume disk;
  const InodeNumber file = disk.create("old");
  disk->close();
  Random random(1);
  FallibleDrive drive(disk.memory);
  std::vector<std::unique_ptr<FallibleDrive>> cuts;
  {
    Volume volume(drive, disk.clock, disk.setup.volume);
    drive.observe_writes([&](const IoRequest&) { cuts.push_back(drive.after_power_cut(random)); });
    volume.names().rename(kRootInode, "old", kRootInode, "new", RenameMode::kReplace, Whiteout{});
    volume.inodes().set_flags(file, kImmutable);
    volume.syncer().sync_file(file);
    cuts.push_back(drive.after_power_cut(random));
  }
  std::set<bool> outcomes;
  for (const auto& cut : cuts) {
    Volume volume(*cut, disk.clock, disk.setup.volume);
    const bool happened = volume.names().lookup(kRootInode, "new").has_value();
    outcomes.insert(happened);
    EXPECT_EQ(S_ISCHR(volume.names().lookup(kRootInode, "old").value().mode), happened);
    EXPECT_EQ(volume.inodes().stat(file).flags, happened ? kImmutable : 0);
    volume.close();
    const CheckReport report = check_volume(*cut, disk.clock, {});
    EXPECT_TRUE(report.clean()) << report.text();
  }
  EXPECT_EQ(outcomes.size(), 2U);
}

TEST(Features, FlagsCanBeSetAndClearedOnAFullVolume) {
  TestVolume disk;
  const InodeNumber file = disk.create("file");
  disk.write(file, 0, std::string(disk.setup.device_bytes, 'x'));
  disk->inodes().set_flags(file, kImmutable);
  EXPECT_EQ(error_from([&] { disk->names().unlink(kRootInode, "file"); }), EPERM);
  disk->inodes().set_flags(file, 0);
  disk->names().unlink(kRootInode, "file");
}

void drop_compatible_features(TestVolume& disk) {
  disk->close();
  Superblock super = load_superblock(disk.device(), true);
  super.compatible_features = 0;
  update_superblocks(disk.device(), super);
  disk.mount();
}

TEST(Features, AnOlderVolumePacksAttributesOnlyOnceItIsUpgraded) {
  TestVolume disk;
  drop_compatible_features(disk);
  const InodeNumber file = disk.create("file");
  const auto is_packed_once_set = [&] {
    EXPECT_EQ(stored_features(disk), 0U);
    disk->inodes().change(file, {.xattrs = {{"user.a", "b"}}});
    return disk->inodes().has_packed_xattrs(file);
  };
  EXPECT_FALSE(is_packed_once_set());
  disk->close();
  ASSERT_TRUE(lacks_packed_xattrs(disk.device(), disk.clock));
  add_packed_xattrs(disk.device(), disk.clock, {});
  disk.mount();
  EXPECT_TRUE(is_packed_once_set());
  EXPECT_EQ(stored_features(disk), kFeaturePackedXattrs);
}

TEST(Features, AnOlderVolumeNotesBirthTimesOnlyOnceItIsUpgraded) {
  TestVolume disk;
  drop_compatible_features(disk);
  const InodeNumber old = disk.create("old");
  disk->close();
  ASSERT_TRUE(lacks_birth_times(disk.device(), disk.clock));
  add_birth_times(disk.device(), disk.clock, {});
  disk.mount();
  EXPECT_FALSE(disk->inodes().stat(old).btime);
  EXPECT_TRUE(disk->inodes().stat(disk.create("new")).btime);
}

}  // namespace
}  // namespace tracklfs::test
