#include "journal/write_timer.hpp"

#include "journal/sector_size.hpp"

namespace tracklfs::journal {

WriteTimer::WriteTimer(device::BlockDevice& mirror, Clock& clock, const RegionLayout& layout,
                       Progress progress)
    : mirror_(mirror),
      clock_(clock),
      region_(layout),
      layout_(layout),
      zeros_(AlignedBuffer::zeroed(std::max(kBlockBytes, layout.unit_bytes()))),
      progress_(std::move(progress)) {}

bool WriteTimer::claims_larger_sectors() const {
  return mirror_.info().physical_sector_bytes > region_.unit_bytes();
}

bool WriteTimer::has_larger_sectors() {
  const uint64_t least = std::min(region_.unit_bytes(), mirror_.info().physical_sector_bytes);
  return least < kBlockBytes && true_sector_bytes(mirror_, clock_, region_.commits.start) > least;
}

void WriteTimer::follow(const SkipModel& model) {
  method_ = model.method;
  layout_ = model.fit(region_);
}

TimePoint WriteTimer::write(Extent extent) {
  invariant(layout_.commits.contains(extent), "timing writes stay in the commit area");
  static constexpr uint64_t kUsualWrites = 500;  // of a calibration
  ++writes_;
  if (!carry_on(progress_, writes_, std::max(kUsualWrites, writes_ + kUsualWrites / 10))) {
    fail(EINTR, "{}: measuring was interrupted; the skip model is as it was", mirror_.info().name);
  }
  const TimePoint issued = clock_.now();
  const Bytes data = zeros_.bytes().first(extent.bytes());
  if (method_ == DurableWrite::kForcedUnitAccess) {
    mirror_.write_durably(extent.start, data);
  } else {
    mirror_.write(extent.start, data);
    mirror_.flush();
  }
  written_bytes_ += data.size();
  const TimePoint completed = clock_.now();
  times_.push_back(completed - issued);
  return completed;
}

}  // namespace tracklfs::journal
