#pragma once

#include <algorithm>
#include <utility>

#include "base/aligned_buffer.hpp"
#include "base/progress.hpp"
#include "base/random.hpp"
#include "journal/skip_model.hpp"

namespace tracklfs::journal {

// Writes zeros durably to one mirror's commit area, to see when they complete.
class WriteTimer {
 public:
  // `progress` is asked before each write, which throws EINTR if it says stop.
  WriteTimer(device::BlockDevice& mirror, Clock& clock, const RegionLayout& layout,
             Progress progress = {});

  const RegionLayout& region() const { return region_; }
  // The region as the model that it follows sees it.
  const RegionLayout& layout() const { return layout_; }
  Clock& clock() { return clock_; }
  Random& random() { return random_; }
  // The length of a commit of 4 KiB, and the most that can be written at once.
  uint64_t block_sectors() const { return zeros_.size() / kSectorBytes; }
  uint64_t written_bytes() const { return written_bytes_; }

  // Whether the drive says that its sectors are larger than the region's unit, or acts so.
  bool claims_larger_sectors() const;
  bool has_larger_sectors();

  void use(DurableWrite method) { method_ = method; }
  // From now on it writes as commits would under `model`.
  void follow(const SkipModel& model);
  TimePoint write(Extent extent);
  TimePoint write_unit(Sector start) { return write({start, layout_.unit_sectors}); }
  // What each write took, since the last call.
  std::vector<Duration> take_times() { return std::exchange(times_, {}); }

 private:
  device::BlockDevice& mirror_;
  Clock& clock_;
  const RegionLayout region_;
  RegionLayout layout_;
  AlignedBuffer zeros_;
  DurableWrite method_ = DurableWrite::kForcedUnitAccess;
  uint64_t written_bytes_ = 0;
  Progress progress_;
  Random random_{1};
  uint64_t writes_ = 0;
  std::vector<Duration> times_;
};

// The lower median, since a disturbance only ever adds time.
template <typename T>
T median_timing(std::vector<T> values) {
  const auto middle = values.begin() + (values.size() - 1) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

}  // namespace tracklfs::journal
