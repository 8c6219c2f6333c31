// What the host does to requests on their way to the drive.
#include <gtest/gtest.h>

#include <thread>

#include "sim/timed_drive.hpp"

namespace tracklfs::test {
namespace {

TEST(Host, AhciSplitsLongRequestsIntoCommandsThatLoseNoRevolution) {
  const Extent extent{Sector{80'000}, 1400 * kKiB / kSectorBytes};
  TimedDrive whole("x300+nocache+noreadcache");
  TimedDrive split("x300+nocache+noreadcache+ahci");
  EXPECT_NEAR(split.write(extent), whole.write(extent), 0.5);
  EXPECT_NEAR(split.read(extent), whole.read(extent), 0.5);
  EXPECT_EQ(split.device.counters().writes, 3U);
  EXPECT_EQ(split.device.counters().reads, 3U);
  EXPECT_EQ(split.device.counters().written_bytes, extent.bytes());
  split.read({extent.start, 672 * kKiB / kSectorBytes});
  EXPECT_EQ(split.device.counters().reads, 4U);
}

// How long a write into the cache takes, right after another thread's.
double handover_milliseconds(const std::string& model) {
  TimedDrive drive(model);
  std::thread([&] { drive.write(drive.random_block()); }).join();
  const TimePoint start = drive.clock.now();
  drive.write(drive.random_block());
  return to_milliseconds(drive.clock.now() - start);
}

TEST(Host, BfqIdlesBetweenConcurrentThreadsUnlessTheDeviceKnowsAndUsesOne) {
  EXPECT_NEAR(handover_milliseconds("x300+bfq+reports_thread_idle=no"), 8, 0.2);
  EXPECT_LT(handover_milliseconds("x300+bfq"), 0.2);
}

}  // namespace
}  // namespace tracklfs::test
