// Runs a trace on a testbed.
#pragma once

#include "base/progress.hpp"
#include "lfsbench/replay/trace.hpp"
#include "papers/testbed.hpp"

namespace tracklfs::bench {

struct PlayOptions {
  double fill = 0;  // the utilisation before the trace starts
  uint64_t passes = 1;
  double warm_up = 0;  // the share of all steps that is not measured
  Progress progress;   // in steps
};

// Of the steps after the warm-up.
struct PlayResult {
  uint64_t operations = 0;
  uint64_t skipped_operations = 0;  // on files that were not there
  Duration elapsed{};
  double utilisation = 0;  // at the end
  lfs::CostTotals cost{};
};

// What the file system refuses throws, with the number of the line.
PlayResult play_trace(const Trace& trace, papers::Testbed& testbed, const PlayOptions& options);

}  // namespace tracklfs::bench
