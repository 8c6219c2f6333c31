// Steady cleaning on drives without zero-latency access.
#pragma once

#include <optional>

#include "cleaner/write_cost.hpp"
#include "papers/testbed.hpp"

namespace tracklfs::papers {

// Uniform 4 KiB overwrites of one file, with no pause.
struct CleaningRun {
  TestbedOptions testbed;
  double utilisation = 0.8;
  double passes = 0.5;  // over the file, to settle and then again to measure
  // Another thread overwrites a block of another file this often, and syncs it.
  std::optional<Duration> fsync_interval;
};

struct CleaningResult {
  cleaner::WriteCost cost;
  double counted_share = 0;  // of the time that passed, which the meter took for busy
  Duration fsync_mean{};
  Duration fsync_p99{};
};

CleaningResult run_cleaning(const CleaningRun& run);

}  // namespace tracklfs::papers
