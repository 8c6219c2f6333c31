#include <gtest/gtest.h>

#include "crash_simulator/simulator.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {
namespace {

void survive_packed(CrashRig rig, uint64_t states, std::initializer_list<std::string_view> phases) {
  rig.compression = true;
  const CrashTally tally = simulate_many_crashes(rig, states);
  fmt::print("{}\n", tally.text());
  EXPECT_GT(tally.count("with packed blocks"), tally.states / 2);
  for (const std::string_view phase : phases) {
    EXPECT_TRUE(tally.states < states || tally.count(phase) > 0) << "never reached: " << phase;
  }
}

TEST(PackedPowerCut, LosesNothingOnANearlyFullVolume) {
  survive_packed({}, 200, {"commit", "checkpoint", "cleaning", "recovery", "refused write"});
}

TEST(PackedPowerCut, LeavesSnapshotsWholeOnADriveWithLargeSectors) {
  CrashRig rig{.snapshots = true};
  rig.drives[0].logical_sector_bytes = kBlockBytes;
  rig.drives[0].physical_sector_bytes = kBlockBytes;
  rig.drives[0].write_granule_bytes = kBlockBytes;
  survive_packed(rig, 200, {"commit", "checkpoint", "cleaning", "with forwards"});
}

}  // namespace
}  // namespace tracklfs::test
