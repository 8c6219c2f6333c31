#include <gtest/gtest.h>

#include "crash_simulator/simulator.hpp"

namespace tracklfs::test {
namespace {

void expect_to_reach(const CrashRig& rig, uint64_t states,
                     std::initializer_list<std::string_view> phases) {
  const CrashTally tally = simulate_many_crashes(rig, states);
  for (const std::string_view phase : phases) {
    EXPECT_TRUE(tally.states < states || tally.count(phase) > 0) << phase << " in " << tally.text();
  }
}

TEST(PowerCut, LeavesBothCopiesOfMetadataWholeEvenWhileTheyAreRestored) {
  expect_to_reach({.spoils_twins = true}, 200, {"spoiled twins", "restoring twins"});
}

TEST(PowerCut, LosesNothingDuringAnUpgrade) {
  CrashRig rig{.upgrades = true};
  rig.format.far_superblocks = false;
  rig.format.twins = false;
  expect_to_reach(rig, 200, {"upgrade", "upgraded"});
}

TEST(PowerCut, LeavesSnapshotsWholeWhileTheirTwinsAreMadeAndRestored) {
  CrashRig rig{.spoils_twins = true, .snapshots = true};
  expect_to_reach(rig, 100, {"restoring twins", "with forwards"});
  rig = {.upgrades = true, .snapshots = true};
  rig.format.far_superblocks = false;
  rig.format.twins = false;
  expect_to_reach(rig, 100, {"upgrade", "upgraded", "with forwards"});
}

}  // namespace
}  // namespace tracklfs::test
