#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <optional>
#include <vector>

#include "base/aligned_buffer.hpp"
#include "base/random.hpp"
#include "device/block_device.hpp"

namespace lfs {

// Times reads, and keeps the drive's cache from answering them.
class TimedReader {
 public:
  struct Reading {
    TimePoint completed;
    Duration service{};
    bool cached = false;
  };

  TimedReader(BlockDevice& device, Clock& clock) : device_(device), clock_(clock) {}

  Clock& clock() const { return clock_; }
  Random& random() { return random_; }
  Sector end() const { return {round_down(device_.info().whole().sectors, unit())}; }
  // The sectors in a physical sector. All addresses here are multiples of it.
  uint64_t unit() const { return device_.info().physical_sector_bytes / kSectorBytes; }
  uint64_t random_sectors(uint64_t below) { return round_down(random_.below(below), unit()); }

  // Reads no quicker than this came from the medium. Zero for a drive with no cache.
  void set_cache_time(Duration time) { cache_time_ = time; }

  // An unreadable sector is timed like any other; only many in a row throw.
  Reading read(Extent extent);
  Reading read(Sector sector) { return read(Extent{sector, unit()}); }

  // When a read from the medium completed. Throws ENOTSUP if the cache never lets go.
  TimePoint read_medium(Extent extent);
  TimePoint read_medium(Sector sector) { return read_medium(Extent{sector, unit()}); }

  // Empties the cache if a recent read has touched `extent`.
  void forget(Extent extent);

 private:
  void displace_cache(Sector near);

  BlockDevice& device_;
  Clock& clock_;
  Random random_{1};
  AlignedBuffer buffer_;
  Duration cache_time_{};
  uint64_t displacing_reads_ = 1;  // grows until that many empty the cache
  std::deque<Extent> recent_;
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

}  // namespace lfs
