#include "cleaner/write_cost.hpp"

#include <bit>

namespace tracklfs::cleaner {

WriteCost write_cost_of(const lfs::CostTotals& totals) {
  WriteCost cost;
  cost.new_bytes =
      totals.data_bytes + totals.metadata_bytes + totals.padding_bytes + totals.journal_bytes;
  cost.device_written_bytes = cost.new_bytes + totals.cleaner_written_bytes;
  cost.write_amplification = ratio(cost.device_written_bytes, totals.user_bytes.value());
  cost.write_cost =
      ratio(cost.device_written_bytes + totals.cleaner_read_bytes, totals.data_bytes.value());
  cost.transfer_inefficiency =
      ratio(totals.transfer_nanoseconds.value(), totals.ideal_nanoseconds.value());
  cost.overall_write_cost = cost.write_cost * cost.transfer_inefficiency;
  cost.end_to_end_cost =
      ratio(totals.busy_nanoseconds.value(), totals.ideal_data_nanoseconds.value());
  return cost;
}

lfs::CostTotals cost_between(const lfs::CostTotals& earlier, const lfs::CostTotals& later) {
  using Counters = std::array<le64, sizeof(lfs::CostTotals) / sizeof(le64)>;
  const auto subtracted = std::bit_cast<Counters>(earlier);
  auto counters = std::bit_cast<Counters>(later);
  for (size_t index = 0; index < counters.size(); ++index) {
    counters[index] -= subtracted[index];
  }
  return std::bit_cast<lfs::CostTotals>(counters);
}

}  // namespace tracklfs::cleaner
