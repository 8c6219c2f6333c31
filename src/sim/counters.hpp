#pragma once

#include <cstdint>

#include "base/clock.hpp"

namespace tracklfs::sim {

// What an emulated drive has done. Reading ahead is not counted.
struct DriveCounters {
  uint64_t reads = 0;
  uint64_t writes = 0;
  uint64_t flushes = 0;
  uint64_t read_bytes = 0;
  uint64_t written_bytes = 0;
  uint64_t read_hits = 0;       // reads that the cache served whole
  uint64_t media_accesses = 0;  // the times below are the sums over these
  Duration seek{};              // with head switches and settling
  Duration rotation{};
  Duration transfer{};
  uint64_t range_estimates = 0;  // places that the range scheduler has costed
  uint64_t refreshed_tracks = 0;

  Duration busy() const { return seek + rotation + transfer; }
};

}  // namespace tracklfs::sim
