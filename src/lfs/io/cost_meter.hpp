#pragma once

#include <mutex>

#include "device/block_device.hpp"
#include "lfs/format/checkpoint.hpp"
#include "lfs/io/busy_time.hpp"

namespace tracklfs::lfs {

// Counts the bytes and transfer times that make up the write cost. Safe from any thread.
class CostMeter {
 public:
  using Counter = le64 CostTotals::*;

  CostMeter(const Superblock& super, const CostTotals& so_far) : super_(super), totals_(so_far) {}

  void add(Counter counter, uint64_t amount);
  // Counts a block that has been given this place. `track_sectors`, here and below, is zero where
  // its segment is no track.
  void add_block(Counter counter, Extent extent, uint64_t track_sectors);

  // These three count a moment once, however many things were under way in it.
  // A finished segment write, cleaner read or flush.
  void time_transfer(const device::IoRequest& request, uint64_t track_sectors);
  // A wait for the drive to write what it has cached.
  void time_draining(TimePoint from, TimePoint to);
  // The writing of a commit or a checkpoint record, which is no transfer.
  void time_record(TimePoint from, TimePoint to);

  // The time that `extent` takes to pass the head; zero where no rate is known.
  Duration ideal_time(Extent extent, uint64_t track_sectors) const;

  CostTotals totals() const;
  void reset();

 private:
  // `known`, or else the usual length in that part of the disk. Zero if that gives no rate.
  uint64_t rated_track_sectors(Sector sector, uint64_t known) const;
  void add_transfer_time(TimePoint from, TimePoint to);

  const Superblock& super_;
  mutable std::mutex mutex_;
  CostTotals totals_;
  BusyTime transferring_;
  BusyTime busy_;
  TimePoint medium_free_;  // the earliest that the transfers so far can have ended
};

}  // namespace tracklfs::lfs
