#include "lfs/test_volume.hpp"

namespace lfs {
namespace {

// In seconds of an emulated 7200 rpm drive, with the largest default journal.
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
  disk->checkpointer().run();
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

TEST(RecoveryTime, GrowsNeitherWithTheVolumeNorWithItsFiles) {
  const double small = time_to_recover(4 * kGiB, 500);
  EXPECT_LT(small, 2);
  EXPECT_LT(time_to_recover(2 * kTiB, 50'000), small * 1.15);
}

}  // namespace
}  // namespace lfs
