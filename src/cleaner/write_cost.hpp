// The overall write cost, as section 5.5 of the traxtents paper defines it.
#pragma once

#include "lfs/format/checkpoint.hpp"

namespace tracklfs::cleaner {

// A ratio is zero while there is nothing to divide by.
struct WriteCost {
  uint64_t new_bytes = 0;             // everything written but the cleaner's moves
  uint64_t device_written_bytes = 0;  // everything written
  double write_amplification = 0;     // over what programs wrote
  double write_cost = 0;              // over the new data that reached the log, so at least 1
  double transfer_inefficiency = 0;
  double overall_write_cost = 0;
  double end_to_end_cost = 0;  // not the paper's: it has the time of commits too
};

WriteCost write_cost_of(const lfs::CostTotals& totals);

// What was added between two readings.
lfs::CostTotals cost_between(const lfs::CostTotals& earlier, const lfs::CostTotals& later);

}  // namespace tracklfs::cleaner
