// What only snapshots hold has twins too.
#include "base/log.hpp"
#include "check/check.hpp"
#include "cleaner/twin_restorer.hpp"
#include "crash_simulator/model.hpp"
#include "maintenance/add_twins.hpp"
#include "maintenance/upgrade.hpp"
#include "snapshots/tree_model.hpp"

namespace tracklfs::test {
namespace {

class SnapshotTwins : public testing::Test {
 protected:
  static constexpr unsigned kFolders = 4;
  static constexpr unsigned kFilesInAFolder = 60;

  ~SnapshotTwins() override { set_log_sink(sink_); }

  void format(bool twins) {
    TestSetup setup;
    setup.format.twins = twins;
    setup.format.far_superblocks = twins;
    disk.emplace(setup);
  }

  // Each snapshot has a folder of its own, and one that it shares with the next. In the end the
  // live files have none.
  void take_snapshots() {
    for (unsigned folder = 0; folder < kFolders + 2; ++folder) {
      if (folder >= 2) {
        remove_folder(std::to_string(folder - 2));
      }
      if (folder < kFolders) {
        fill_folder(disk->create(std::to_string(folder), S_IFDIR));
        volume().snapshots().create({std::to_string(folder)});
      }
    }
    disk->catch_up();
    truth = look_at_snapshots(volume());
  }

  void begin_upgrade() {
    volume().close();
    ASSERT_EQ(error_from([&] {
                add_twins(disk->device(), disk->clock, [](uint64_t, uint64_t) { return false; });
              }),
              EINTR);
    disk->mount();
  }

  // Of the segments, only the second of each pair is left.
  void expect_names_in_the_copies() {
    EXPECT_FALSE(volume().twins().has_singles());
    volume().close();
    EXPECT_EQ(check_volume(disk->device(), disk->clock).text(), "");
    MemoryDevice image(disk->memory);
    for (const SegmentEntry& segment : disk->segments()) {
      if (!segment.is_copy()) {
        image.discard(segment.extent());
      }
    }
    Volume damaged(image, disk->clock, {.read_only = true});
    ASSERT_EQ(damaged.snapshots().list().size(), truth.size());
    for (const auto& [name, files] : truth) {
      const Sightings seen = look_at_snapshot(damaged, name, true);
      ASSERT_EQ(seen.size(), files.size()) << name;
      for (const auto& [path, file] : files) {
        ASSERT_EQ(seen.at(path).stat.size, file.stat.size) << name << path;
        ASSERT_EQ(seen.at(path).xattrs, file.xattrs) << name << path;
      }
    }
  }

  void remove_folder(const std::string& name) {
    const InodeNumber folder = inode_at(*disk, kRootInode, name);
    for (const DirectoryEntry& entry : volume().names().list(folder, 2, SIZE_MAX)) {
      volume().names().unlink(folder, entry.name);
    }
    volume().names().remove_directory(kRootInode, name);
  }

  Volume& volume() { return *disk->volume; }

  std::optional<TestVolume> disk;
  SnapshotSightings truth;

 private:
  void fill_folder(InodeNumber folder) {
    for (unsigned number = 0; number < kFilesInAFolder; ++number) {
      const InodeNumber file = disk->create(fmt::format("{:_<200}", number), S_IFREG, folder);
      disk->write(file, 0, std::string(number * 100, 'x'));
      if (number % 20 == 0) {
        volume().inodes().change(file, {.xattrs = {{"user.long", std::string(5000, 'a')}}});
      }
    }
  }

  const LogSink sink_ = set_log_sink([](Severity, std::string_view) {});
};

TEST_F(SnapshotTwins, StayThroughCleaning) {
  format(true);
  take_snapshots();
  volume().snapshots().remove("1");
  truth.erase("1");
  disk->remount();
  disk->housekeeper->cleaner().clean(0.99, {});
  ASSERT_GT(sharing_of(*disk).forwarded_through, 0U);
  expect_names_in_the_copies();
}

TEST_F(SnapshotTwins, ComeOfAnUpgrade) {
  format(false);
  take_snapshots();
  volume().close();
  upgrade_volume(disk->device(), disk->clock);
  disk->mount();
  expect_names_in_the_copies();
}

TEST_F(SnapshotTwins, ComeOfAnUpgradeWheneverSnapshotsAreTakenAndDeletedMeanwhile) {
  unsigned steps = 0;
  for (bool interrupted = true; interrupted && !HasFailure(); steps += 2) {
    SCOPED_TRACE(steps);
    format(false);
    take_snapshots();
    volume().snapshots().roll_back("3");
    begin_upgrade();
    TwinRestorer restorer(volume(), disk->housekeeper->cleaner());
    unsigned done = 0;
    interrupted = !restorer.run([&](uint64_t, uint64_t) { return done++ < steps; });

    volume().snapshots().create({"later"});
    for (const char* name : {"0", "2", "3"}) {
      volume().snapshots().remove(name);
    }
    remove_folder("3");
    truth = look_at_snapshots(volume());
    EXPECT_TRUE(restorer.run());
    expect_names_in_the_copies();
  }
  EXPECT_GT(steps, 6U);
}

TEST_F(SnapshotTwins, AreRefusedUntilWhatSnapshotsHoldLeavesRoom) {
  format(false);
  const InodeNumber file = disk->create("file");
  const std::string contents(8 * kMiB, 'x');
  disk->write(file, 0, contents);
  volume().snapshots().create({"before"});
  disk->write(file, 0, contents);
  const uint64_t rest = volume().space().available_blocks * kBlockBytes;
  disk->write(disk->create("filler"), 0, std::string(rest, 'y'));
  volume().close();
  EXPECT_EQ(error_from([&] { add_twins(disk->device(), disk->clock, {}); }), ENOSPC);

  disk->mount();
  EXPECT_FALSE(volume().shape().has_twins());
  volume().snapshots().remove("before");
  volume().close();
  add_twins(disk->device(), disk->clock, {});
  disk->mount();
  expect_names_in_the_copies();
}

}  // namespace
}  // namespace tracklfs::test
