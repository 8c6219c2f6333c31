// A scan that fetched each stray when it came to it would pay two seeks for every one. A sweep
// fetches those of a long stretch of the file in one pass over the disk, and keeps nothing else.
#pragma once

#include "lfs/format/records.hpp"
#include "lfs/parts.hpp"

namespace tracklfs::lfs {

// Costs are in the sectors that could have been streamed meanwhile.
struct SweepOrder {
  FileId file;
  WindowCache::Group group;  // its windows replace those that this had
  BlockRange range;          // at most
  uint64_t memory_sectors;
  uint64_t max_cost;
  uint64_t nodes_at_once;
};

struct Sweep {
  BlockRange range{};
  uint64_t strays = 0;
  uint64_t sectors = 0;       // that it keeps
  uint64_t loss = 0;          // what it cost beyond those
  bool was_too_dear = false;  // so it covers less than memory would have allowed
};

// Returns once the strays are in memory. Damage is for the read that reaches it to report. Call it
// outside transactions.
Sweep sweep_strays(Parts& parts, const SweepOrder& order);

}  // namespace tracklfs::lfs
