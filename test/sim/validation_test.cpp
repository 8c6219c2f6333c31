// Holds the model to measurements of real drives.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "base/aligned_buffer.hpp"
#include "sim/blank_drive.hpp"
#include "sim/drive_data.hpp"

namespace tracklfs::test {
namespace {

struct TracedRequest {
  bool writes = false;
  Extent extent;
  double service_ms = 0;
  double gap_ms = 0;  // from its completion to the next request
};

std::vector<TracedRequest> read_trace(const std::string& name) {
  std::ifstream file(kDriveData + "/" + name);
  std::vector<TracedRequest> trace;
  std::string kind;
  std::string tag;
  Extent extent;
  double service_us = 0;
  double gap_us = 0;
  while (file >> kind >> tag >> extent.start.value >> extent.sectors >> service_us >> gap_us) {
    trace.push_back({kind == "W", extent, service_us / 1000, gap_us / 1000});
  }
  return trace;
}

std::vector<double> replay_ms(const DriveModel& model, const std::vector<TracedRequest>& trace) {
  BlankDrive drive(model);
  AlignedBuffer buffer(kMiB);
  std::vector<double> times;
  for (const TracedRequest& traced : trace) {
    const MutableBytes data = buffer.bytes().first(traced.extent.bytes());
    IoRequest request = traced.writes ? IoRequest::write(traced.extent.start, data)
                                      : IoRequest::read(traced.extent.start, data);
    drive.device.execute(request);
    drive.device.check(request);
    times.push_back(to_milliseconds(request.completed - request.submitted));
    drive.clock.sleep_for(from_milliseconds(traced.gap_ms));
  }
  return times;
}

// The root mean square of the differences between equal quantiles.
double demerit_ms(std::vector<double> modelled, const std::vector<TracedRequest>& trace) {
  std::vector<double> measured(trace.size());
  std::ranges::transform(trace, measured.begin(), &TracedRequest::service_ms);
  std::ranges::sort(measured);
  std::ranges::sort(modelled);
  double squares = 0;
  for (size_t index = 0; index < trace.size(); ++index) {
    squares += std::pow(modelled[index] - measured[index], 2);
  }
  const double demerit = std::sqrt(ratio(squares, trace.size()));
  fmt::print("demerit {:.3f} ms\n", demerit);
  return demerit;
}

class Validation : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_drive_data()) {
      GTEST_SKIP() << kNoDriveData;
    }
  }

  static DriveModel uncached_cheetah() {
    return measured_cheetah("read_segments = 0\nwrite_cache = 0");
  }
};

TEST_F(Validation, CheetahServiceTimesMatchItsTrace) {
  const std::vector<TracedRequest> trace = read_trace("cheetah15k5/random.trace");
  ASSERT_EQ(trace.size(), 10'000);
  EXPECT_LE(demerit_ms(replay_ms(uncached_cheetah(), trace), trace), 0.31);
}

// A demerit does not test rotation. Requests that closely follow one another do.
TEST_F(Validation, CheetahRotationMatchesItsTraceRequestByRequest) {
  const std::vector<TracedRequest> trace = read_trace("cheetah15k5/random.trace");
  const DriveModel model = uncached_cheetah();
  const Layout layout(model);
  const std::vector<double> modelled = replay_ms(model, trace);
  const auto is_outer = [&](size_t index) {
    return layout.track_at(trace[index].extent.start).cylinder < 19'000;
  };
  std::vector<double> errors;
  for (size_t index = 1; index < trace.size(); ++index) {
    if (trace[index - 1].gap_ms < 0.1 && is_outer(index - 1) && is_outer(index)) {
      errors.push_back(std::abs(modelled[index] - trace[index].service_ms));
    }
  }
  ASSERT_EQ(errors.size(), 501);
  std::ranges::sort(errors);
  fmt::print("median error {:.3f} ms\n", errors[250]);
  EXPECT_LE(errors[250], 0.05);
}

TEST_F(Validation, AtlasServiceTimesMatchItsTraceWithCachesOn) {
  const std::vector<TracedRequest> trace = read_trace("atlas10k/atlas10k.trace");
  ASSERT_EQ(trace.size(), 10'000);
  // The trace was taken over a slow bus: 0.099 ms a sector.
  EXPECT_LE(demerit_ms(replay_ms(load_model("atlas10k+bus_mb_per_s=5.17"), trace), trace), 0.6);
}

}  // namespace
}  // namespace tracklfs::test
