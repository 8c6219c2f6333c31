#include "lfs/io/cost_meter.hpp"

#include <algorithm>

namespace tracklfs::lfs {

void CostMeter::add(Counter counter, uint64_t amount) {
  const std::lock_guard lock(mutex_);
  totals_.*counter += amount;
}

void CostMeter::add_block(Counter counter, Extent extent, uint64_t track_sectors) {
  const std::lock_guard lock(mutex_);
  totals_.*counter += extent.bytes();
  if (counter == &CostTotals::data_bytes) {
    totals_.ideal_data_nanoseconds +=
        static_cast<uint64_t>(ideal_time(extent, track_sectors).count());
  }
}

uint64_t CostMeter::rated_track_sectors(Sector sector, uint64_t known) const {
  if (super_.revolution_nanoseconds == 0) {
    return 0;
  }
  const auto& zones = super_.zone_track_sectors;
  const uint64_t zone = sector.value * zones.size() / super_.volume_sectors;
  return known > 0 || zone >= zones.size() ? known : zones[zone].value();
}

Duration CostMeter::ideal_time(Extent extent, uint64_t track_sectors) const {
  // The rates come from the disk, and may be absurd.
  static constexpr Duration kMaxIdeal = std::chrono::minutes(10);
  if (const uint64_t track = rated_track_sectors(extent.start, track_sectors); track > 0) {
    return Duration(std::min<uint64_t>(super_.revolution_nanoseconds * extent.sectors / track,
                                       kMaxIdeal.count()));
  }
  return from_seconds(std::min(ratio(extent.bytes(), super_.streaming_bytes_per_second.value()),
                               to_seconds(kMaxIdeal)));
}

void CostMeter::time_transfer(const device::IoRequest& request, uint64_t track_sectors) {
  const Extent extent = request.extent();
  const bool rated = rated_track_sectors(extent.start, track_sectors) > 0;
  const Duration ideal = ideal_time(extent, track_sectors);

  const std::lock_guard lock(mutex_);
  // A write that ends in the drive's cache keeps the medium busy afterwards.
  medium_free_ = std::max(medium_free_, request.submitted) + (rated ? ideal : Duration::zero());
  add_transfer_time(request.submitted, std::max(request.completed, medium_free_));
  totals_.ideal_nanoseconds += static_cast<uint64_t>(ideal.count());
  totals_.unrated_bytes += rated ? 0 : extent.bytes();
}

void CostMeter::time_draining(TimePoint from, TimePoint to) {
  const std::lock_guard lock(mutex_);
  add_transfer_time(from, to);
}

void CostMeter::time_record(TimePoint from, TimePoint to) {
  const std::lock_guard lock(mutex_);
  totals_.busy_nanoseconds += static_cast<uint64_t>(busy_.add(from, to).count());
}

void CostMeter::add_transfer_time(TimePoint from, TimePoint to) {
  totals_.transfer_nanoseconds += static_cast<uint64_t>(transferring_.add(from, to).count());
  totals_.busy_nanoseconds += static_cast<uint64_t>(busy_.add(from, to).count());
}

void CostMeter::reset() {
  const std::lock_guard lock(mutex_);
  totals_ = {};
}

CostTotals CostMeter::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

}  // namespace tracklfs::lfs
