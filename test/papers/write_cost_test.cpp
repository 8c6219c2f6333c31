// The experiments on write cost, on volumes small enough to be quick. Their reserves are a larger
// share, so these bounds are looser than the figures in docs/write-cost.md.
#include <gtest/gtest.h>
#include <sys/stat.h>

#include "lfs/volume.hpp"
#include "papers/one_revolution.hpp"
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

TEST(WriteCost, LeavesOutWhatWasOverwrittenInMemory) {
  Testbed testbed({.model = "atlas10k2", .size_bytes = 64 * kMiB, .cache_bytes = 32 * kMiB});
  const InodeNumber file = testbed.create(kRootInode, "file", S_IFREG);
  for (int round = 0; round < 50; ++round) {
    testbed.write(file, 0, 100 * kBlockBytes);
  }
  const WriteCost cost = write_cost_of(testbed.cost());
  EXPECT_LT(cost.write_amplification, 0.5);
  EXPECT_GE(cost.write_cost, 1);
}

TEST(WriteCost, EndToEndHasTheTimeOfCommitsAndSurvivesRemounting) {
  const auto end_to_end = [](JournalMode mode) {
    Testbed testbed(
        {.model = "x300", .size_bytes = 256 * kMiB, .cache_bytes = 32 * kMiB, .journal = mode});
    const InodeNumber file = testbed.create(kRootInode, "file", S_IFREG);
    const CostTotals before = testbed.cost();
    const TimePoint began = testbed.now();
    for (uint64_t block = 0; block < 500; ++block) {
      testbed.write(file, block * kBlockBytes, kBlockBytes);
      testbed.volume().syncer().sync_file(file);
    }
    const CostTotals spent = cost_between(before, testbed.cost());
    const Duration busy(spent.busy_nanoseconds.value());
    EXPECT_NEAR(to_seconds(busy) / to_seconds(testbed.now() - began), 1, 0.05);
    testbed.remount();
    EXPECT_GE(testbed.cost().busy_nanoseconds, before.busy_nanoseconds + spent.busy_nanoseconds);
    return write_cost_of(spent).end_to_end_cost;
  };
  EXPECT_GT(end_to_end(JournalMode::kSequential), 10 * end_to_end(JournalMode::kSkip));
}

TEST(OneRevolution, ConcurrentFsyncsAndCleaningShareAMirrorOrAnArray) {
  for (const size_t drives : {2, 3}) {
    const CleaningResult result = run_cleaning({{.model = "cheetah15k5",
                                                 .size_bytes = 96 * kMiB,
                                                 .cache_bytes = 16 * kMiB,
                                                 .drives = drives},
                                                0.6,
                                                0.4,
                                                std::chrono::milliseconds(100)});
    EXPECT_GT(result.cost.write_cost, 1.5) << drives;
    EXPECT_NEAR(result.counted_share, 1, 0.05) << drives;
    EXPECT_GT(result.fsync_mean, Duration::zero()) << drives;
    EXPECT_LT(to_milliseconds(result.fsync_mean), 20) << drives;
  }
}

TEST(SteadyState, DeletingTheOldestFilesNeedsAlmostNoCleaning) {
  EXPECT_LT(rotating_files_cost(atlas_testbed(64 * kMiB), 0.9).write_amplification, 1.15);
}

}  // namespace
}  // namespace tracklfs::test
