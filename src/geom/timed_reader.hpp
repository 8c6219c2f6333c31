#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "base/aligned_buffer.hpp"
#include "base/random.hpp"
#include "device/block_device.hpp"

namespace tracklfs::geom {

// Times reads, and keeps the drive's cache from answering them.
class TimedReader {
 public:
  struct Reading {
    TimePoint completed;
    Duration service{};
    bool cached = false;
    bool blank = false;  // all zeros
  };

  TimedReader(device::BlockDevice& device, Clock& clock) : device_(device), clock_(clock) {}

  Clock& clock() const { return clock_; }
  Random& random() { return random_; }
  Sector end() const { return {round_down(device_.info().whole().sectors, unit())}; }
  // The sectors in a physical sector. All addresses here are multiples of it.
  uint64_t unit() const { return device_.info().physical_sector_bytes / kSectorBytes; }
  uint64_t random_sectors(uint64_t below) { return round_down(random_.below(below), unit()); }

  // Reads quicker than this came from the cache. Zero for a drive with none.
  void set_cache_time(Duration time) { cache_time_ = time; }
  // Lets it work out how far the drive can have read ahead.
  void set_media_rate(double sectors_per_second) { sectors_per_second_ = sectors_per_second; }
  // Is asked before each read, which throws EINTR if it says no. It may be empty.
  void set_permit(std::function<bool()> permit) { permit_ = std::move(permit); }
  // Finds how many other reads empty the cache. Throws ENOTSUP if no number does.
  void gauge_cache();

  // An unreadable sector is timed like any other; only many in a row throw.
  Reading read(Extent extent);
  Reading read(Sector sector) { return read(Extent{sector, unit()}); }

  // When a read from the medium completed. The caller may know that it takes `at_least` so long.
  // Throws ENOTSUP if the cache never lets go.
  TimePoint read_medium(Extent extent, Duration at_least = {});
  TimePoint read_medium(Sector sector, Duration at_least = {}) {
    return read_medium(Extent{sector, unit()}, at_least);
  }

  // Empties the cache if recent reads can have put any of `extent` there.
  void forget(Extent extent);

 private:
  void displace_cache(Sector near);
  void displace_more();
  MutableBytes prepare_to_read(uint64_t bytes);
  void note_idle_time();

  device::BlockDevice& device_;
  Clock& clock_;
  Random random_{1};
  AlignedBuffer buffer_;
  Duration cache_time_{};
  uint64_t displacing_reads_ = 1;  // grows until that many empty the cache
  std::deque<Extent> recent_;      // what the latest reads, and reading ahead, can have cached
  TimePoint idle_since_;
  double sectors_per_second_ = 0;
  std::function<bool()> permit_;
  uint64_t errors_in_a_row_ = 0;
};

// How far `revolutions` is from a whole number, from -0.5 to 0.5.
inline double off_whole(double revolutions) {
  return revolutions - std::round(revolutions);
}

template <typename Value>
Value median_of(std::vector<Value> values) {
  invariant(!values.empty(), "a median has values");
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace tracklfs::geom
