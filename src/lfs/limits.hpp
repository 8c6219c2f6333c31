#pragma once

#include <algorithm>

#include "base/units.hpp"

namespace tracklfs::lfs {

// How `cache=` is shared out. At a soft limit background work begins; at a hard one, the operations
// that add to the load do that work themselves.
struct Limits {
  struct Pair {
    uint64_t soft;
    uint64_t hard;
  };

  static constexpr double kJournalFullness = 0.75;

  // With the next request always queued, the drive loses no revolution between tracks.
  static constexpr uint64_t kMaxSegmentsInFlight = 3;
  // These come on top of the cache. What a larger cache or segment adds is taken from the cache.
  static constexpr uint64_t kInFlightAllowanceBytes = 7 * kMiB;
  static constexpr uint64_t kMinRequestBuffers = 10;
  static constexpr uint64_t kMinServedReadBytes = 3 * kMiB;

  // A replay reads and holds all the metadata that was dirty at the crash, whatever memory the next
  // mount has. So a cache beyond this size lets no more be dirty.
  static constexpr uint64_t kLargestDirtyCacheBytes = 256 * kMiB;
  // The hard limit's share of that, and the quarter by which light writers may pass it.
  static constexpr uint64_t kMaxReplayedBlocks = kLargestDirtyCacheBytes / kBlockBytes * 35 / 64;

  // More read-ahead comes with more reads served at once. Otherwise those that wait for the arm
  // would hold up the scan that the drive is serving, and its queue would run dry.
  Limits(uint64_t cache_bytes, uint64_t segment_bytes, bool is_array,
         uint64_t least_read_ahead_bytes = 0)
      : segments_in_flight(std::min(divide_up(std::max(cache_bytes / 8, kInFlightAllowanceBytes),
                                              std::max(segment_bytes, kBlockBytes)),
                                    kMaxSegmentsInFlight)),
        request_buffers(kMinRequestBuffers +
                        std::max(request_steps(cache_bytes),
                                 std::min<uint64_t>(least_read_ahead_bytes / (8 * kMiB), 24))),
        served_read_bytes(std::max(kMinServedReadBytes + request_steps(cache_bytes) * kMiB / 2,
                                   least_read_ahead_bytes / 8)),
        replay_cache_bytes(cache_bytes / 32 * 23),
        block_cache_bytes(replay_cache_bytes - request_steps(cache_bytes) * 2 * kMiB -
                          in_flight_charge(cache_bytes, segment_bytes, is_array)),
        read_ahead_bytes(std::max(cache_bytes / 32 * 6, least_read_ahead_bytes)),
        cleaning_batch_blocks(cache_bytes / kBlockBytes / 8),
        unwritten_blocks(cache_bytes / kBlockBytes / 8),
        dirty_data_blocks{cache_bytes / kBlockBytes / 16, cache_bytes / kBlockBytes / 8},
        dirty_metadata_blocks{
            std::min(cache_bytes, kLargestDirtyCacheBytes) / kBlockBytes * 5 / 16,
            std::min(cache_bytes, kLargestDirtyCacheBytes) / kBlockBytes * 7 / 16},
        unsynced_bytes{cache_bytes / 64, cache_bytes / 32},
        pending_record_bytes{cache_bytes / 128, cache_bytes / 32},
        usage_changes{cache_bytes / 8192, cache_bytes / 2048} {}

  uint64_t segments_in_flight;
  // Each holds a write until that is done. While all are taken, every other request waits too.
  uint64_t request_buffers;
  uint64_t served_read_bytes;   // of the large reads that are served at once
  uint64_t replay_cache_bytes;  // the block cache, while no request is served or segment written
  uint64_t block_cache_bytes;   // dirty blocks and unwritten partial segments included
  uint64_t read_ahead_bytes;
  uint64_t cleaning_batch_blocks;
  uint64_t unwritten_blocks;
  Pair dirty_data_blocks;
  Pair dirty_metadata_blocks;
  Pair unsynced_bytes;
  Pair pending_record_bytes;
  Pair usage_changes;

 private:
  // Each step spends 2 MiB on serving more requests at once.
  static uint64_t request_steps(uint64_t cache_bytes) {
    return std::min<uint64_t>(cache_bytes / (16 * kMiB), 54);
  }

  // A segment in flight has one copy in memory, and on an array a second for the members.
  uint64_t in_flight_charge(uint64_t cache_bytes, uint64_t segment_bytes, bool is_array) const {
    const uint64_t bytes = segments_in_flight * segment_bytes * (is_array ? 2 : 1);
    return std::min(bytes - std::min(bytes, kInFlightAllowanceBytes), cache_bytes / 8);
  }
};

}  // namespace tracklfs::lfs
