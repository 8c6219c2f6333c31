// Measures the journal's drives again while the volume is mounted.
#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "cleaner/cleaner.hpp"

namespace tracklfs::maintenance {

// At the owner's wish, whatever else goes on: fsyncs wait meanwhile. It tries a few times if the
// timings are noisy, and gives those of each mirror. Throws EROFS, or EINTR.
std::vector<journal::Calibration> calibrate_now(lfs::Volume& volume, cleaner::Cleaner& cleaner,
                                                const Progress& progress);

// Settles a skip model that noise or a new drive has left in doubt, once the volume is idle. It
// gives way to any use of the volume within one write. For the upkeep thread.
class Recalibrator {
 public:
  Recalibrator(lfs::Volume& volume, const std::atomic<bool>& stopping)
      : volume_(volume), stopping_(stopping) {}

  std::optional<TimePoint> due() const;
  // Makes an attempt, if one is due. The caller holds the upkeep mutex.
  bool step();

 private:
  static constexpr Duration kFirstDelay = std::chrono::seconds(3);

  TimePoint last_use() const;

  lfs::Volume& volume_;
  const std::atomic<bool>& stopping_;
  Duration delay_ = kFirstDelay;
  TimePoint not_before_ = volume_.clock().now() + delay_;
  uint64_t sequence_when_tried_ = 0;
};

}  // namespace tracklfs::maintenance
