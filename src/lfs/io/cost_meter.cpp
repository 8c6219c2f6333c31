#include "lfs/io/cost_meter.hpp"

#include <algorithm>

namespace lfs {

void CostMeter::add(Counter counter, uint64_t amount) {
  const std::lock_guard lock(mutex_);
  totals_.*counter += amount;
}

void CostMeter::time_transfer(const IoRequest& request, uint64_t track_sectors) {
  const std::lock_guard lock(mutex_);
  const TimePoint began = std::max(request.submitted, last_completion_);
  if (request.completed > began) {
    totals_.transfer_nanoseconds += static_cast<uint64_t>((request.completed - began).count());
    last_completion_ = request.completed;
  }
  if (track_sectors == 0) {
    const auto& zones = super_.zone_track_sectors;
    track_sectors = zones[request.start.value * zones.size() / super_.volume_sectors];
  }
  const Extent extent = request.extent();
  if (track_sectors > 0 && super_.revolution_nanoseconds > 0) {
    totals_.ideal_nanoseconds += super_.revolution_nanoseconds * extent.sectors / track_sectors;
  } else {
    const double seconds = ratio(extent.bytes(), super_.streaming_bytes_per_second.value());
    totals_.ideal_nanoseconds += static_cast<uint64_t>(from_seconds(seconds).count());
    totals_.unrated_bytes += extent.bytes();
  }
}

void CostMeter::reset() {
  const std::lock_guard lock(mutex_);
  totals_ = {};
}

CostTotals CostMeter::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

}  // namespace lfs
