// The experiments on reading and committing through the file system, at a fraction of their size.
#include <gtest/gtest.h>

#include "base/units.hpp"
#include "papers/findings.hpp"

namespace tracklfs::test {
namespace {

TEST(LargeFilesExperiment, AlignmentHelpsADiffAndCostsAScanLittle) {
  const Findings findings = measure_large_files(128 * kMiB);
  EXPECT_GE(measured(findings, "diff-saving"), 12);
  EXPECT_LE(measured(findings, "scan-loss"), 2);
  EXPECT_GT(measured(findings, "alternating-copy-saving"), measured(findings, "copy-saving"));
}

TEST(SmallFilesExperiment, AlignmentMakesLittleDifference) {
  EXPECT_NEAR(measured(measure_small_files(1000), "gain"), 0, 10);
}

TEST(FastBandExperiment, ShortensSeeksAndComesToRest) {
  const Findings findings = measure_fast_band(256 * kMiB);
  EXPECT_GE(measured(findings, "seek-saving"), 30);
  EXPECT_GE(measured(findings, "access-saving"), 15);
  EXPECT_LE(measured(findings, "moved-in-the-last-pause"), 2);
  EXPECT_LE(measured(findings, "moved-with-writes"), 10);
}

TEST(LogSkippingExperiment, TheSkipModelComesCloseToRangeWrites) {
  const Findings findings = measure_log_skipping(3000);
  EXPECT_GT(measured(findings, "skip-model"), 5 * measured(findings, "sequential"));
  EXPECT_GT(measured(findings, "skip-model"), 0.8 * measured(findings, "range-writes"));
  EXPECT_GT(measured(findings, "range-writes"), measured(findings, "skip-model"));
  EXPECT_GT(measured(findings, "free-journal"), measured(findings, "range-writes"));
  EXPECT_LT(measured(findings, "speed-up-thinking-32000-us"), 1.3);
}

}  // namespace
}  // namespace tracklfs::test
