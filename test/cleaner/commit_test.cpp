// When changes become durable without fsync.
#include "lfs/test_volume.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

// Appends a byte every 10 ms, pauses, and crashes. Returns how many bytes survive.
size_t bytes_surviving(Duration lull, size_t bytes, Duration pause) {
  TestVolume disk;
  const InodeNumber file = disk.create("file");
  disk->syncer().sync_all();
  disk.housekeeper->commit_after_lull(lull);
  const auto pass = [&](Duration time) {
    const TimePoint end = disk.clock.now() + time;
    disk.housekeeper->rest(end);
    disk.clock.sleep_until(end);
  };
  for (size_t offset = 0; offset < bytes; ++offset) {
    pass(10ms);
    disk.write(file, offset, "x");
  }
  pass(pause);
  disk.mount();
  return disk.read(file).size();
}

TEST(Commit, ComesAfterALullOnlyWhereThatIsAskedFor) {
  EXPECT_EQ(bytes_surviving(50ms, 100, 51ms), 100U);
  EXPECT_EQ(bytes_surviving(50ms, 100, 49ms), 0U);
  EXPECT_EQ(bytes_surviving(0ms, 100, 1s), 0U);
}

TEST(Commit, KeepsItsIntervalWhenNoLullComes) {
  EXPECT_GE(bytes_surviving(50ms, 500, 0ms), 400U);
}

}  // namespace
}  // namespace tracklfs::test
