#pragma once

#include <mutex>

#include "device/block_device.hpp"
#include "lfs/format/checkpoint.hpp"

namespace tracklfs::lfs {

// Counts the bytes and transfer times that make up the write cost. Safe from any thread.
class CostMeter {
 public:
  using Counter = le64 CostTotals::*;

  CostMeter(const Superblock& super, const CostTotals& so_far) : super_(super), totals_(so_far) {}

  void add(Counter counter, uint64_t amount);
  // Times a finished segment write, cleaner read or flush, leaving out the time that it spent
  // queued behind an earlier one. `track_sectors` is zero where its segment is no track.
  void time_transfer(const device::IoRequest& request, uint64_t track_sectors);

  // The time that `extent` takes to pass the head; zero where no rate is known.
  Duration ideal_time(Extent extent, uint64_t track_sectors) const;

  CostTotals totals() const;
  void reset();

 private:
  // `known`, or else the usual length in that part of the disk. Zero if that gives no rate.
  uint64_t rated_track_sectors(Sector sector, uint64_t known) const;

  const Superblock& super_;
  mutable std::mutex mutex_;
  CostTotals totals_;
  TimePoint last_completion_;
};

}  // namespace tracklfs::lfs
