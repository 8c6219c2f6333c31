// The emulated drive's queue and caches.
#include <gtest/gtest.h>

#include <algorithm>
#include <thread>

#include "device/memory_device.hpp"
#include "sim/timed_drive.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

// No access to the medium is this quick, and every small hit in a cache is.
constexpr double kCacheHitMs = 0.1;

TEST(DriveQueue, ShortensRandomReadsUnlessItHasDepthOne) {
  const double alone = TimedDrive("x300").random_reads(1);
  EXPECT_LT(TimedDrive("x300").random_reads(32), alone / 2);
  EXPECT_NEAR(TimedDrive("x300+queue_depth=1").random_reads(32), alone, alone / 10);
}

TEST(DriveQueue, DoesNotStarveAFarRequest) {
  TimedDrive drive("x300+noreadcache", 4 * kTiB);
  const auto near = [&](uint64_t index) { return IoRequest::read({index * 64}, drive.memory(64)); };
  std::deque<IoRequest> stream{near(0), near(1), near(2)};
  std::ranges::for_each(stream, [&](IoRequest& request) { drive.device.submit(request); });
  IoRequest far = IoRequest::read(sector_at(3 * kTiB), drive.memory(8));
  drive.device.submit(far);
  for (uint64_t index = 3; !stream.empty(); stream.pop_front(), ++index) {
    drive.device.wait(stream.front());
    if (drive.clock.now() < TimePoint{3s}) {
      drive.device.submit(stream.emplace_back(near(index)));
    }
  }
  drive.device.wait(far);
  EXPECT_GT(far.completed - far.submitted, 100ms);
  EXPECT_LT(far.completed - far.submitted, 1100ms);
}

TEST(DriveReadCache, AnswersARepeatedReadUntilOthersDisplaceIt) {
  TimedDrive drive("x300+read_segments=4");
  const Extent block = drive.random_block();
  EXPECT_GT(drive.read(block), kCacheHitMs);
  EXPECT_LT(drive.read(block), kCacheHitMs);
  for (int count = 0; count < 4; ++count) {
    drive.read(drive.random_block());
  }
  EXPECT_GT(drive.read(block), kCacheHitMs);
  EXPECT_EQ(drive.device.counters().read_hits, 1);
}

TEST(DriveReadCache, ReadsAheadOnlySoFar) {
  TimedDrive drive("x300+read_ahead=1M");
  drive.read({{0}, 8});
  drive.clock.sleep_for(1s);
  EXPECT_GT(drive.read({sector_at(kMiB) + 16, 8}), kCacheHitMs);
  drive.clock.sleep_for(1s);
  EXPECT_LT(drive.read({sector_at(2 * kMiB), 8}), kCacheHitMs);
}

TEST(DriveReadCache, SavesASequentialReaderARevolutionARequest) {
  const auto scan_ms = [](const std::string& spec) {
    TimedDrive drive(spec);
    double total = 0;
    for (uint64_t index = 0; index < 100; ++index) {
      total += drive.read({{index * 128}, 128});
    }
    return total / 100;
  };
  EXPECT_LT(scan_ms("x300"), 0.5);
  EXPECT_GT(scan_ms("x300+noreadcache"), 8.3);
}

TEST(DriveWriteCache, CompletesWritesAtOnceAndMakesTheFlushPay) {
  TimedDrive drive("x300");
  for (int count = 0; count < 20; ++count) {
    EXPECT_LT(drive.write(drive.random_block()), kCacheHitMs);
  }
  EXPECT_GT(drive.flush(), 20);
  EXPECT_EQ(drive.device.counters().media_accesses, 20);
  EXPECT_LT(drive.flush(), kCacheHitMs);
}

TEST(DriveWriteCache, EmptiesItselfWhileIdle) {
  TimedDrive drive("x300");
  drive.write(drive.random_block());
  drive.clock.sleep_for(50ms);
  EXPECT_LT(drive.flush(), kCacheHitMs);
}

TEST(DriveWriteCache, HoldsAStreamToTheMediaRate) {
  TimedDrive drive("x300+write_cache=4M");
  for (uint64_t index = 0; index < 256; ++index) {
    drive.write({sector_at(index * kMiB), kMiB / kSectorBytes});
  }
  // A track of 2,048,000 bytes in a revolution and a skew.
  EXPECT_NEAR(ratio(256 * kMiB, to_seconds(drive.clock.now().time_since_epoch())), 231e6, 6e6);
}

TEST(DriveWriteCache, IsPassedByAForcedWriteButDrainedWhereThereIsNoFua) {
  const auto media_writes = [](const std::string& spec) {
    TimedDrive drive(spec);
    for (int count = 0; count < 20; ++count) {
      drive.write(drive.random_block());
    }
    EXPECT_GT(drive.write(drive.random_block(), true), kCacheHitMs);
    return drive.device.counters().media_accesses;
  };
  EXPECT_LT(media_writes("x300"), 5);
  EXPECT_EQ(media_writes("x300+nofua"), 21);
}

TEST(DriveMediaCache, HidesRotationFromSmallWrites) {
  TimedDrive drive("x300+mediacache");
  for (int count = 0; count < 20; ++count) {
    EXPECT_NEAR(drive.write(drive.random_block(), true), 3.9, 0.05);
  }
}

TEST(EmulatedFlash, TakesAsLongWhereverItReads) {
  TimedDrive drive("flash");
  const double first = drive.read(drive.random_block());
  EXPECT_LT(first, 0.2);
  EXPECT_EQ(drive.read(drive.random_block()), first);
  EXPECT_FALSE(drive.device.track_at({0}));
}

TEST(EmulatedDrive, RefusesRequestsOffItsSectorsOrBeyondItsEnd) {
  TimedDrive drive("x300+4kn", kGiB);
  for (const Extent extent : {Extent{{1}, 8}, Extent{{8}, 1}, Extent{sector_at(kGiB) - 8, 16},
                              Extent{{UINT64_MAX - 7}, 16}}) {
    IoRequest request = IoRequest::read(extent.start, drive.memory(extent.sectors));
    drive.device.execute(request);
    EXPECT_EQ(request.error, EINVAL);
  }
  EXPECT_THROW(TimedDrive("atlas10k", kTiB), Error);
}

TEST(EmulatedDrive, KeepsTheDataOfConcurrentThreads) {
  static constexpr uint64_t kThreads = 4;
  MemoryDevice memory(64 * kMiB);
  VirtualClock clock;
  SimDevice drive(load_model("x300+jitter"), memory, clock);
  std::vector<std::jthread> threads;
  for (uint64_t thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      Random random(thread);
      AlignedBuffer written(kBlockBytes);
      AlignedBuffer read(kBlockBytes);
      for (int count = 0; count < 200; ++count) {
        const Sector start = sector_at((random.below(4096) * kThreads + thread) * kBlockBytes);
        random.fill(written.bytes());
        count % 2 == 0 ? drive.write(start, written.bytes())
                       : drive.write_durably(start, written.bytes());
        drive.read(start, read.bytes());
        EXPECT_TRUE(std::ranges::equal(read.bytes(), written.bytes()));
      }
      drive.flush();
    });
  }
}

}  // namespace
}  // namespace tracklfs::test
