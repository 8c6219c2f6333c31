// The experiments that need no file system.
#include <gtest/gtest.h>

#include "papers/findings.hpp"

namespace tracklfs::test {
namespace {

TEST(HeadTime, IsWithinATenthOfThePapers) {
  const Findings findings = measure_head_time();
  EXPECT_NEAR(measured(findings, "aligned-write"), 10.0, 1.0);
  EXPECT_NEAR(measured(findings, "unaligned-write"), 13.9, 1.39);
  EXPECT_NEAR(measured(findings, "queued-aligned-read"), 8.3, 0.83);

  // Alignment gains little for a small request, and more the nearer that is to a track.
  const std::vector<PlotPoint>& unaligned = findings.charts.at(0).plot.series.at(2).points;
  const std::vector<PlotPoint>& aligned = findings.charts.at(0).plot.series.at(3).points;
  EXPECT_LT(unaligned.front().y - aligned.front().y, 0.3);
  for (size_t index = 2; index < aligned.size(); ++index) {
    EXPECT_GT(unaligned[index].y - aligned[index].y, unaligned[index - 2].y - aligned[index - 2].y);
  }
}

TEST(StreamsExperiment, AlignmentServesHalfAsManyAgain) {
  EXPECT_GE(measured(measure_streams(500), "gain"), 50);
}

TEST(RangeWriteExperiment, ShowsThePapersGains) {
  const Findings findings = measure_range_writes();
  EXPECT_GE(measured(findings, "speed-up-in-128-mib"), 2.5);
  EXPECT_GE(measured(findings, "gain-from-eight-choices"), 85);
  EXPECT_NEAR(measured(findings, "hierarchical-time"), measured(findings, "expand-and-cancel-time"),
              0.02);
  EXPECT_LT(measured(findings, "hierarchical-work") * 10,
            measured(findings, "expand-and-cancel-work"));
}

}  // namespace
}  // namespace tracklfs::test
