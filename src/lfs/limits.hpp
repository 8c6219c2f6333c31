#pragma once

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

  explicit Limits(uint64_t cache_bytes)
      : block_cache_bytes(cache_bytes / 32 * 23),
        read_ahead_bytes(cache_bytes / 32 * 6),
        cleaning_batch_blocks(cache_bytes / kBlockBytes / 8),
        unwritten_blocks(cache_bytes / kBlockBytes / 8),
        dirty_data_blocks{cache_bytes / kBlockBytes / 16, cache_bytes / kBlockBytes / 8},
        dirty_metadata_blocks{cache_bytes / kBlockBytes * 5 / 16,
                              cache_bytes / kBlockBytes * 7 / 16},
        unsynced_bytes{cache_bytes / 64, cache_bytes / 32},
        pending_record_bytes{cache_bytes / 128, cache_bytes / 32},
        usage_changes{cache_bytes / 8192, cache_bytes / 2048} {}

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
