// The experiments on write cost, on volumes small enough to be quick. Their reserves are a larger
// share, so these bounds are looser than the figures in docs/write-cost.md.
#include <gtest/gtest.h>
#include <sys/stat.h>

#include "lfs/types.hpp"
#include "papers/steady_state.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {
namespace {

TEST(SteadyState, TracksCostLessThanUnalignedSegmentsOfTheirSize) {
  std::array runs{SteadyRun{atlas_testbed(64 * kMiB), Overwrites::kUniform, 0.6}, SteadyRun{}};
  runs[1] = runs[0];
  runs[1].testbed.segment_bytes = 268 * kKiB;
  const std::vector<WriteCost> costs = steady_costs(runs);
  EXPECT_NEAR(costs[0].write_cost, costs[1].write_cost, 0.2);
  EXPECT_GT(costs[0].transfer_inefficiency, 1);
  EXPECT_GT(costs[1].transfer_inefficiency, 1.15 * costs[0].transfer_inefficiency);
}

TEST(SteadyState, TheDrivesCacheDoesNotMakeWritesBeatTheMediaRate) {
  Testbed testbed({.model = "x300", .size_bytes = 256 * kMiB, .cache_bytes = 8 * kMiB});
  const InodeNumber file = testbed.create(kRootInode, "file", S_IFREG);
  for (int burst = 0; burst < 4; ++burst) {
    testbed.write(file, 0, 16 * kMiB);
    testbed.idle_until(testbed.now() + std::chrono::seconds(1));
  }
  const double inefficiency = write_cost_of(testbed.cost()).transfer_inefficiency;
  EXPECT_GE(inefficiency, 1);
  EXPECT_LT(inefficiency, 1.5);
}

TEST(SteadyState, DeletingTheOldestFilesNeedsAlmostNoCleaning) {
  EXPECT_LT(rotating_files_cost(atlas_testbed(64 * kMiB), 0.9).write_amplification, 1.15);
}

}  // namespace
}  // namespace tracklfs::test
