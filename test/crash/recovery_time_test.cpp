#include "crash_simulator/simulator.hpp"
#include "lfs/test_volume.hpp"

namespace tracklfs::test {
namespace {

// In seconds of an emulated 7200 rpm drive, with the largest default journal. From 8 GiB on it has
// all its satellites.
double time_to_recover(uint64_t device_bytes, uint64_t files) {
  TestVolume disk({.device_bytes = device_bytes,
                   .model = "x300",
                   .probe = false,
                   .volume = {.cache_bytes = 32 * kMiB, .seed = 1}});
  const std::string block(kBlockBytes, 'x');
  std::vector<InodeNumber> made;
  for (uint64_t number = 0; number < files; ++number) {
    made.push_back(disk.create(std::to_string(number)));
  }
  disk->checkpoint(CheckpointReason::kRequest);
  for (uint64_t commit = 0; commit < 500; ++commit) {
    disk.write(made[commit], 0, block);
    disk->syncer().sync_file(made[commit]);
  }

  const TimePoint crashed = disk.clock.now();
  disk.mount();
  const double seconds = to_seconds(disk.clock.now() - crashed);
  EXPECT_EQ(disk->replayed().commits, 500U);
  EXPECT_EQ(disk.read(made[499]), block);
  fmt::print("{} GiB, {} files: {:.2f} s\n", device_bytes / kGiB, files, seconds);
  return seconds;
}

// Each record changes an index node of its own, far from the one before, and the crash comes
// just before a checkpoint would have.
double time_to_recover_scattered_writes(uint64_t device_bytes, uint64_t cache_bytes, uint64_t nodes,
                                        uint64_t next_cache_bytes = 0) {
  TestVolume disk({.device_bytes = device_bytes,
                   .model = "x300",
                   .probe = false,
                   .volume = {.cache_bytes = cache_bytes, .seed = 1}});
  const std::string block(kBlockBytes, '\0');
  const InodeNumber file = disk.create("file");
  for (uint64_t node = 0; node < nodes; ++node) {
    disk->files().reserve(file, node * kMiB, kBlockBytes, false);
  }
  disk.remount();
  const auto dirty_blocks = [&store = disk.parts().store] {
    return store.transact(
        [&](const Transaction& tx) { return tx.dirty().count(Content::kMetadata); });
  };
  Random random(1);
  const uint64_t dirty_limit = disk.parts().limits.dirty_metadata_blocks.hard;
  while (dirty_blocks() < dirty_limit) {
    disk.write(file, random.below(nodes) * kMiB, block);
    disk->syncer().sync_file(file);
  }

  const TimePoint crashed = disk.clock.now();
  disk.setup.volume.cache_bytes = next_cache_bytes > 0 ? next_cache_bytes : cache_bytes;
  disk.mount();
  const double seconds = to_seconds(disk.clock.now() - crashed);
  EXPECT_GT(disk->replayed().commits, dirty_limit / 3);
  fmt::print("{} GiB, cache {} MiB, {} index nodes, {} commits: {:.2f} s\n", device_bytes / kGiB,
             cache_bytes / kMiB, nodes, disk->replayed().commits, seconds);
  return seconds;
}

TEST(RecoveryTime, IsBoundedByTheCacheHoweverScatteredTheChanges) {
  EXPECT_LT(time_to_recover_scattered_writes(4 * kGiB, 8 * kMiB, 4000), 2);
  EXPECT_LT(time_to_recover_scattered_writes(2 * kTiB, 8 * kMiB, 20'000), 2);
  if (crash_scale() > 1) {
    EXPECT_LT(time_to_recover_scattered_writes(2 * kTiB, 128 * kMiB, 100'000), 6);
  }
}

TEST(RecoveryTime, KeepsItsBoundWithAnyCacheBeforeAndAfter) {
  const Limits huge(kTiB, kMiB, false);
  EXPECT_EQ(huge.dirty_metadata_blocks.hard * 5 / 4, Limits::kMaxReplayedBlocks);
  EXPECT_LT(time_to_recover_scattered_writes(4 * kGiB, 8 * kMiB, 4000, kMinCacheBytes), 3);
}

TEST(RecoveryTime, GrowsNeitherWithTheVolumeNorWithItsFiles) {
  const double small = time_to_recover(8 * kGiB, 500);
  EXPECT_LT(small, 2);
  EXPECT_LT(time_to_recover(2 * kTiB, 50'000), small * 1.15);
}

}  // namespace
}  // namespace tracklfs::test
