// Which automatic snapshots to keep.
#pragma once

#include <span>
#include <vector>

#include "lfs/upkeep/snapshots.hpp"

namespace tracklfs::maintenance {

// Each count keeps the newest snapshot of that many periods, passing over those that have none. So
// a machine that was switched off loses nothing. Periods are in local time; weeks begin on Monday.
struct Retention {
  uint64_t last = 0;  // each snapshot is a period of its own
  uint64_t hourly = 0;
  uint64_t daily = 0;
  uint64_t weekly = 0;
  uint64_t monthly = 0;
};

// The automatic snapshots that no count keeps. Both lists have the oldest first.
std::vector<lfs::SnapshotInfo> expired_snapshots(std::span<const lfs::SnapshotInfo> snapshots,
                                                 const Retention& retention);

}  // namespace tracklfs::maintenance
