// The experiments on write cost, on volumes small enough to be quick. Their reserves are a larger
// share, so these bounds are looser than the figures in docs/write-cost.md.
#include <gtest/gtest.h>

#include "papers/steady_state.hpp"

namespace lfs {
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

TEST(SteadyState, DeletingTheOldestFilesNeedsAlmostNoCleaning) {
  EXPECT_LT(rotating_files_cost(atlas_testbed(64 * kMiB), 0.9).write_amplification, 1.15);
}

}  // namespace
}  // namespace lfs
