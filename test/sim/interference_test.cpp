#include <gtest/gtest.h>

#include "sim/timed_drive.hpp"

namespace tracklfs::test {
namespace {

Extent block_of_track(TimedDrive& drive, int number) {
  Sector start;
  for (int count = 0; count < number; ++count) {
    start = drive.device.track_at(start)->end();
  }
  return {start, kSectorsPerBlock};
}

TEST(Interference, AMuchWrittenTrackCostsTwoRevolutionsForEachNeighbour) {
  TimedDrive drive("x300+refresh_after_writes=10");
  const Extent block = block_of_track(drive, 5);
  drive.write(block, true);
  for (int count = 1; count < 10; ++count) {
    EXPECT_LT(drive.write(block, true), 1.1 * drive.revolution_ms);
  }
  EXPECT_NEAR(drive.write(block, true), 5 * drive.revolution_ms, 0.1);
  EXPECT_EQ(drive.device.counters().refreshed_tracks, 2U);
}

TEST(Interference, TracksThatAreWrittenInTurnNeedNoRefresh) {
  TimedDrive drive("x300+refresh_after_writes=10");
  for (int count = 0; count < 60; ++count) {
    drive.write(block_of_track(drive, 5 + count % 6), true);
  }
  EXPECT_EQ(drive.device.counters().refreshed_tracks, 2U) << "those on either side of the band";
}

TEST(Interference, IsOffUnlessAskedFor) {
  TimedDrive drive("x300");
  for (int count = 0; count < 2000; ++count) {
    drive.write(block_of_track(drive, 5), true);
  }
  EXPECT_EQ(drive.device.counters().refreshed_tracks, 0U);
}

}  // namespace
}  // namespace tracklfs::test
