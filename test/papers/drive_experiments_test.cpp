// The experiments that need no file system.
#include <gtest/gtest.h>

#include "papers/findings.hpp"

namespace tracklfs::test {
namespace {

TEST(HeadTime, IsCloseToThePapers) {
  const Findings findings = measure_head_time();
  EXPECT_NEAR(measured(findings, "aligned-write"), 10.0, 1.0);
  EXPECT_NEAR(measured(findings, "unaligned-write"), 13.9, 1.39);
  EXPECT_NEAR(measured(findings, "queued-aligned-read"), 8.3, 0.83);
  // The model gains from queueing writes, and the paper's drive did not.
  EXPECT_NEAR(measured(findings, "queued-aligned-write"), 10.2, 10.2 / 6);
  EXPECT_NEAR(measured(findings, "queued-unaligned-write"), 13.8, 13.8 / 6);
  EXPECT_LT(measured(findings, "aligned-deviation"), measured(findings, "unaligned-deviation") / 2);
  EXPECT_LT(measured(findings, "saving-without-zero-latency"), 10);

  // Alignment gains little for a small request, and more the nearer that is to a track.
  const std::vector<PlotPoint>& unaligned = findings.charts.at(0).plot.series.at(2).points;
  const std::vector<PlotPoint>& aligned = findings.charts.at(0).plot.series.at(3).points;
  EXPECT_LT(unaligned.front().y - aligned.front().y, 0.3);
  for (size_t index = 2; index < aligned.size(); ++index) {
    EXPECT_GT(unaligned[index].y - aligned[index].y, unaligned[index - 2].y - aligned[index - 2].y);
  }
}

TEST(StreamsExperiment, AlignmentServesHalfAsManyAgain) {
  const Findings findings = measure_streams(500);
  EXPECT_GE(measured(findings, "gain"), 50);
  EXPECT_GE(measured(findings, "start-up-ratio"), 3);
}

TEST(RangeWriteExperiment, ShowsThePapersGains) {
  const Findings findings = measure_range_writes();
  EXPECT_GE(measured(findings, "speed-up-in-128-mib"), 2.5);
  EXPECT_GE(measured(findings, "gain-from-eight-choices"), 85);
  EXPECT_NEAR(measured(findings, "hierarchical-time"), measured(findings, "expand-and-cancel-time"),
              0.02);
  EXPECT_LT(measured(findings, "hierarchical-work") * 10,
            measured(findings, "expand-and-cancel-work"));
  EXPECT_LT(measured(findings, "plain-at-depth-64"), measured(findings, "plain-at-depth-2") / 2);
  EXPECT_LT(measured(findings, "ranges-at-depth-64"), measured(findings, "plain-at-depth-64"));
}

}  // namespace
}  // namespace tracklfs::test
