#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "device/memory_device.hpp"
#include "sim/timed_drive.hpp"

namespace tracklfs::test {
namespace {

class RangeWrite : public testing::TestWithParam<const char*> {
 protected:
  RangeWrite() { random.fill(block.bytes()); }

  IoRequest block_write() { return IoRequest::write({}, block.bytes()); }

  Random random{1};
  AlignedBuffer block{kBlockBytes};
  MemoryDevice memory{64 * kMiB};
  VirtualClock clock;
  SimDevice drive{load_model(std::string("atlas10k+range_writes=") + GetParam()), memory, clock};
};

TEST_P(RangeWrite, PutsTheDataAtAnAlignedPlaceInARangeAndSaysWhere) {
  for (int count = 0; count < 200; ++count) {
    const uint64_t alignment = random.between(1, 20);
    const std::vector<Extent> ranges{{{random.below(50'000)}, random.between(8, 900)},
                                     {{60'000 + random.below(50'000)}, random.between(1, 900)}};
    random.fill(block.bytes());
    IoRequest request = block_write();
    ASSERT_TRUE(drive.range_write(request, ranges, alignment));
    ASSERT_EQ(request.error, 0);
    const Extent& range = ranges[request.start.value < 60'000 ? 0 : 1];
    ASSERT_TRUE(range.contains(request.extent()));
    EXPECT_EQ((request.start - range.start) % alignment, 0);
    AlignedBuffer stored(kBlockBytes);
    memory.peek(byte_offset(request.start), stored.bytes());
    EXPECT_TRUE(std::ranges::equal(stored.bytes(), block.bytes()));
  }
}

TEST_P(RangeWrite, WaitsForNoRotationGivenAWholeTrack) {
  const std::vector<Extent> track{*drive.track_at({0})};
  for (int count = 0; count < 100; ++count) {
    IoRequest request = block_write();
    drive.range_write(request, track, 1);
    EXPECT_LT(to_milliseconds(request.completed - request.submitted), 0.85);
  }
}

TEST_P(RangeWrite, GivesOverlappingRangesDifferentPlacesUntilTheBarrier) {
  const std::vector<Extent> five_blocks{{{1000}, 40}};
  for (int round = 0; round < 2; ++round) {
    std::vector<IoRequest> requests(6, block_write());
    for (IoRequest& request : requests) {
      ASSERT_TRUE(drive.submit_range_write(request, five_blocks, 8));
    }
    std::set<Sector> places;
    for (IoRequest& request : requests) {
      drive.wait(request);
      if (request.error == 0) {
        places.insert(request.start);
      }
    }
    EXPECT_EQ(places.size(), 5);
    EXPECT_EQ(std::ranges::count(requests, ENOSPC, &IoRequest::error), 1);
    drive.range_barrier();
  }
}

TEST_P(RangeWrite, WritesNothingWhenTheRangesAreWrong) {
  const auto error_of = [&](const std::vector<Extent>& ranges, uint64_t alignment) {
    IoRequest request = block_write();
    drive.range_write(request, ranges, alignment);
    return request.error;
  };
  EXPECT_EQ(error_of({}, 1), ENOSPC);
  EXPECT_EQ(error_of({{{0}, 7}}, 1), ENOSPC);
  EXPECT_EQ(error_of({{{0}, 80}}, 0), EINVAL);
  EXPECT_EQ(error_of({{sector_at(64 * kMiB) - 8, 16}}, 1), EINVAL);
  EXPECT_TRUE(memory.stored_extents().empty());
}

INSTANTIATE_TEST_SUITE_P(Schedulers, RangeWrite, testing::Values("expand", "hierarchical"),
                         [](const auto& scheduler) { return scheduler.param; });

TEST(RangeWrites, AreNotOfferedByAnOrdinaryDrive) {
  TimedDrive drive("x300");
  IoRequest request = IoRequest::write({}, drive.memory(8));
  EXPECT_FALSE(drive.device.range_write(request, std::vector<Extent>{{{0}, 800}}, 8));
  EXPECT_EQ(drive.device.counters().writes, 0);
}

}  // namespace
}  // namespace tracklfs::test
