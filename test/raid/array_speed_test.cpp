// In virtual time, on a smaller scale than `lfsbench papers raid`.
#include <gtest/gtest.h>

#include "papers/array_bench.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {
namespace {

constexpr uint64_t kSpeedFileBytes = 64 * kMiB;

TEST(ArraySpeed, WritingReadsNothingAndFiveDrivesBeatOne) {
  ArrayBench single(Striping::kNone);
  ArrayBench array(Striping::kTracks);
  EXPECT_LE(array.lost_share(), 0.05);
  const uint64_t read_before = array.bytes_read_from_drives();
  EXPECT_GE(array.write_files(kSpeedFileBytes), 3.3 * single.write_files(kSpeedFileBytes));
  EXPECT_EQ(array.bytes_read_from_drives(), read_before);
  // After a mount, each drive's model tries shorter leads for a while.
  array.time_commits(1000);
  single.time_commits(1000);
  EXPECT_LE(to_milliseconds(array.time_commits(3000)),
            1.5 * to_milliseconds(single.time_commits(3000)));
}

TEST(ArraySpeed, TracksBeatFixedChunksWithTheSameReadAhead) {
  ArrayBench aligned(Striping::kTracks);
  ArrayBench fixed(Striping::kFixedChunks);
  aligned.write_files(kSpeedFileBytes);
  fixed.write_files(kSpeedFileBytes);
  for (const uint64_t readers : {1, 2, 8}) {
    EXPECT_GT(aligned.read_in_turn(readers, {}), fixed.read_in_turn(readers, {})) << readers;
  }
}

TEST(ArraySpeed, ReadersWithAStripeOfMemoryEachKeepMostOfTheSpeed) {
  ArrayBench array(Striping::kTracks);
  array.write_files(kSpeedFileBytes * 2);
  EXPECT_GT(array.read_in_turn(32, {.cache_bytes = 256 * kMiB}),
            0.7 * array.read_in_turn(4, {.cache_bytes = 256 * kMiB}));
}

TEST(ArraySpeed, PacedStreamsKeepTheirPaceAndStartAtOnce) {
  ArrayBench array(Striping::kTracks);
  array.write_files(kSpeedFileBytes / 2);
  const uint64_t read_before = array.bytes_read_from_drives();
  const std::vector<Duration> latencies = array.start_streams(4, {});
  ASSERT_EQ(latencies.size(), 4U);
  EXPECT_GT(std::ranges::min(latencies), Duration::zero());
  EXPECT_LT(std::ranges::max(latencies), std::chrono::milliseconds(200));
  // They have played for 3, 2, 1 and 0 s.
  EXPECT_GE(array.bytes_read_from_drives() - read_before, 3'000'000U);
  EXPECT_LE(array.bytes_read_from_drives() - read_before, 16'000'000U);
}

}  // namespace
}  // namespace tracklfs::test
