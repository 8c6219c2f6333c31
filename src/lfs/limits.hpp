#pragma once

#include <algorithm>

#include "base/units.hpp"

namespace lfs {

// How `cache=` is shared out. At a soft limit background work begins; at a hard one, the operations
// that add to the load do that work themselves.
struct Limits {
  struct Pair {
    uint64_t soft;
    uint64_t hard;
  };

  static constexpr double kJournalFullness = 0.75;

  // With the next request always queued, the drive loses no revolution between tracks.
  static constexpr uint64_t kMostSegmentsInFlight = 3;
  // This much for segments in flight comes on top of the cache. More is taken from it.
  static constexpr uint64_t kInFlightAllowanceBytes = 7 * kMiB;

  // A segment in flight has one copy in memory, and on an array a second for the members.
  Limits(uint64_t cache_bytes, uint64_t segment_bytes, bool is_array)
      : segments_in_flight(std::min(divide_up(std::max(cache_bytes / 8, kInFlightAllowanceBytes),
                                              std::max(segment_bytes, kBlockBytes)),
                                    kMostSegmentsInFlight)),
        in_flight_bytes(segments_in_flight * segment_bytes * (is_array ? 2 : 1)),
        block_cache_bytes(
            cache_bytes / 32 * 23 -
            std::min(in_flight_bytes - std::min(in_flight_bytes, kInFlightAllowanceBytes),
                     cache_bytes / 4)),
        read_ahead_bytes(cache_bytes / 32 * 6),
        cleaning_batch_blocks(cache_bytes / kBlockBytes / 8),
        unwritten_blocks(cache_bytes / kBlockBytes / 8),
        dirty_data_blocks{cache_bytes / kBlockBytes / 16, cache_bytes / kBlockBytes / 8},
        dirty_metadata_blocks{cache_bytes / kBlockBytes * 5 / 16,
                              cache_bytes / kBlockBytes * 7 / 16},
        unsynced_bytes{cache_bytes / 64, cache_bytes / 32},
        pending_record_bytes{cache_bytes / 128, cache_bytes / 32},
        usage_changes{cache_bytes / 8192, cache_bytes / 2048} {}

  uint64_t segments_in_flight;
  uint64_t in_flight_bytes;
  uint64_t block_cache_bytes;  // dirty blocks and unwritten pieces included
  uint64_t read_ahead_bytes;
  uint64_t cleaning_batch_blocks;
  uint64_t unwritten_blocks;
  Pair dirty_data_blocks;
  Pair dirty_metadata_blocks;
  Pair unsynced_bytes;
  Pair pending_record_bytes;
  Pair usage_changes;
};

}  // namespace lfs
