// What snapshots cost on an emulated drive, in virtual time.
#include "snapshots/tree_model.hpp"

namespace tracklfs::test {
namespace {

TestSetup unprobed_drive(uint64_t bytes) {
  return {.device_bytes = bytes, .model = "x300", .probe = false, .volume = {.seed = 1}};
}

template <typename Work>
double seconds_for(TestVolume& disk, const Work& work) {
  const TimePoint start = disk.clock.now();
  work();
  return to_seconds(disk.clock.now() - start);
}

TEST(SnapshotSpeed, TakingOneCostsUnderHalfASecondAtAnySize) {
  for (const uint64_t bytes :
       {kGiB, std::getenv("TRACKLFS_FULL") != nullptr ? 4 * kTiB : 64 * kGiB}) {
    TestVolume disk(unprobed_drive(bytes));
    const InodeNumber file = disk.create("file");
    disk.remount();
    std::vector<double> seconds;
    for (unsigned number = 0; number < 5; ++number) {
      disk.write(file, number * kMiB, std::string(kMiB, 'x'));
      seconds.push_back(
          seconds_for(disk, [&] { disk->snapshots().create({std::to_string(number)}); }));
    }
    fmt::print("{} GiB: the first {:.3f} s, the fifth {:.3f} s\n", bytes / kGiB, seconds.front(),
               seconds.back());
    EXPECT_LT(std::ranges::max(seconds), 0.5);
  }
}

TEST(SnapshotSpeed, CommitsDoNotWaitForOneToBeComplete) {
  TestVolume disk(unprobed_drive(kGiB));
  const InodeNumber file = disk.create("log");
  disk->snapshots().begin_create({"now"});
  uint64_t size = 0;
  do {
    size += disk.write(file, size, std::string(kBlockBytes, 'x'));
    EXPECT_LT(seconds_for(disk, [&] { disk->syncer().sync_file(file); }), 0.03);
    ASSERT_TRUE(disk->checkpoint_is_under_way());
  } while (disk->advance_checkpoint());
  disk.mount();
  EXPECT_EQ(disk.read(file).size(), size);
  EXPECT_EQ(read_tree(disk, disk->snapshots().find("now").root), (TreeContents{{"log", ""}}));
}

// Files are written in between, so that the table's blocks lie far apart.
TEST(SnapshotSpeed, AThousandAddUnderASecondToAMount) {
  TestVolume disk(unprobed_drive(2 * kGiB));
  const auto time_mount = [&] {
    disk->close();
    return seconds_for(disk, [&] { disk.mount(); });
  };
  const double without = time_mount();
  const uint64_t written = std::getenv("TRACKLFS_FULL") != nullptr ? kMiB : 16 * kKiB;
  const InodeNumber file = disk.create("file");
  for (unsigned number = 0; number < 1000; ++number) {
    disk.write(file, 0, std::string(written, 'x'));
    disk->snapshots().create({std::to_string(number)});
  }
  const double with = time_mount();
  fmt::print("{:.3f} s without, {:.3f} s with\n", without, with);
  EXPECT_EQ(disk->snapshots().list().size(), 1000U);
  EXPECT_LT(with, without + 1);
}

TEST(SnapshotSpeed, CommitsToSharedBlocksKeepNineTenthsOfTheirRate) {
  static constexpr uint64_t kFileBlocks = 8192;
  static constexpr unsigned kCommits = 3000;
  const auto rate = [](unsigned snapshots) {
    TestVolume disk(unprobed_drive(256 * kMiB));
    const InodeNumber file = disk.create("table");
    disk.write(file, 0, std::string(kFileBlocks * kBlockBytes, 'x'));
    Random random(1);
    const auto commit = [&] {
      disk.write(file, random.below(kFileBlocks) * kBlockBytes, std::string(kBlockBytes, 'y'));
      disk->syncer().sync_file(file);
      disk.housekeeper->step();
    };
    for (unsigned number = 0; number < 10; ++number) {
      commit();
      if (number < snapshots) {
        disk->snapshots().create({std::to_string(number)});
      } else {
        // Data is placed by its age in checkpoints, so both volumes must have had as many.
        disk->checkpoint(CheckpointReason::kRequest);
      }
    }
    disk->checkpoint(CheckpointReason::kRequest);
    return kCommits / seconds_for(disk, [&] {
             for (unsigned count = 0; count < kCommits; ++count) {
               commit();
             }
             disk->checkpoint(CheckpointReason::kRequest);
           });
  };
  const double without = rate(0);
  const double with = rate(10);
  fmt::print("{:.0f} commits a second without, {:.0f} with\n", without, with);
  EXPECT_GT(with, 0.9 * without);
}

}  // namespace
}  // namespace tracklfs::test
