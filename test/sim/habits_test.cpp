// What real drives do besides turning: holding writes, sleeping, and skipping unwritten sectors.
#include <gtest/gtest.h>

#include "base/aligned_buffer.hpp"
#include "sim/blank_drive.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

struct HabitDrive : BlankDrive {
  explicit HabitDrive(const std::string& spec) : BlankDrive(load_model(spec), kGiB) {}

  Duration time(IoRequest request) {
    const TimePoint issued = clock.now();
    device.execute(request);
    return clock.now() - issued;
  }
  Duration read(uint64_t offset) { return time(IoRequest::read(sector_at(offset), block.bytes())); }
  Duration write(uint64_t offset) {
    return time(IoRequest::write(sector_at(offset), block.bytes()));
  }
  Duration flush() { return time(IoRequest::flush()); }
  Duration write_and_flush(uint64_t offset) {
    const Duration written = write(offset);
    return written + flush();
  }
  uint64_t accesses() const { return device.counters().media_accesses; }

  AlignedBuffer block{kBlockBytes};
};

TEST(DriveHabits, AHeldWriteWaitsForAFlushOrItsTime) {
  HabitDrive drive("x300+holdwrites");
  drive.write(kMiB);
  drive.read(500 * kMiB);
  drive.clock.sleep_for(900ms);
  EXPECT_EQ(drive.accesses(), 1U);
  drive.flush();
  EXPECT_EQ(drive.accesses(), 2U);
  drive.write(kMiB);
  drive.clock.sleep_for(1100ms);
  EXPECT_EQ(drive.accesses(), 3U);
}

TEST(DriveHabits, AFullCacheHoldsNothingBack) {
  HabitDrive drive("x300+holdwrites+write_cache=16K");
  for (uint64_t index = 0; index < 20; ++index) {
    EXPECT_LT(drive.write(index * kMiB), 30ms);
  }
}

TEST(DriveHabits, ASlowFlushCostsNothingWithTheCacheOff) {
  HabitDrive drive("x300+nofua+holdwrites+flush_overhead_ms=30");
  EXPECT_EQ(drive.device.cache_settings(), (CacheSettings{true, false}));
  EXPECT_GT(drive.write_and_flush(kMiB), 30ms);
  {
    const ScopedWriteCache off(drive.device, false);
    EXPECT_EQ(drive.device.cache_settings(), CacheSettings{});
    EXPECT_LT(drive.write_and_flush(kMiB), 9ms);
  }
  EXPECT_LT(drive.write(kMiB), 100us);
}

TEST(DriveHabits, ItDozesThenParksAndWakesOnce) {
  HabitDrive drive("x300+noreadcache+doze+doze_wake_ms=20+park");
  const auto read_after = [&](Duration rest) {
    drive.clock.sleep_for(rest);
    return to_milliseconds(drive.read(0));
  };
  EXPECT_LT(read_after(99ms), 8.5);
  EXPECT_NEAR(read_after(101ms), 20 + 4.3, 4.3);
  EXPECT_NEAR(read_after(121s), 650 + 4.3, 4.3);
  EXPECT_LT(read_after(0ms), 8.5);
}

TEST(DriveHabits, OnlyWrittenSectorsAreReadFromTheMedium) {
  HabitDrive drive("x300+unwritten+nocache+noreadcache");
  for (const uint64_t block : {10, 12, 11, 20}) {
    drive.write(block * kBlockBytes);
  }
  for (uint64_t block = 0; block < 24; ++block) {
    const uint64_t before = drive.accesses();
    drive.read(block * kBlockBytes);
    EXPECT_EQ(drive.accesses() > before, (block >= 10 && block <= 12) || block == 20) << block;
  }
}

}  // namespace
}  // namespace tracklfs::test
