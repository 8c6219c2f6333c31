// Two kinds of space. Logical space is what files may hold, and is what `df` shows. Physical space
// is free segments; it runs out all the time, and cleaning and checkpoints bring it back.
#pragma once

#include "lfs/log/log.hpp"
#include "lfs/types.hpp"

namespace lfs {

inline constexpr uint64_t kFewestSegments = 48;

// Use it inside a transaction. All figures are blocks.
class Space {
 public:
  Space(Store& store, UsageTable& usage, Log& log, const Superblock& super)
      : store_(store), usage_(usage), log_(log), super_(super) {}

  // Metadata counts twice: it is rewritten so often that it needs slack of its own.
  uint64_t charged() const;
  uint64_t logical_limit() const;
  SpaceUsage usage() const;

  // The free space that would remain after a checkpoint, not counting what that frees. The cleaner
  // may also use the room in open segments, which a crash would lose.
  int64_t headroom() const;
  int64_t cleaner_headroom() const { return headroom() + static_cast<int64_t>(log_.room_blocks()); }

  // Marks of headroom, from low to high.
  int64_t reserve() const;       // kept from all operations, for recovery and cleaning
  int64_t bulk_reserve() const;  // kept from heavy writers, so that cleaning works in batches
  int64_t start_cleaning() const;
  int64_t stop_cleaning() const;

  uint64_t segment_blocks() const;

 private:
  // A share of the volume, but at least some segments.
  uint64_t share(uint64_t thousandths, uint64_t fewest_segments) const;

  Store& store_;
  UsageTable& usage_;
  Log& log_;
  const Superblock& super_;
};

}  // namespace lfs
