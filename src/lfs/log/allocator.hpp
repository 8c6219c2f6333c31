#pragma once

#include <map>

#include "lfs/log/usage_table.hpp"

namespace tracklfs::lfs {

// Where the fast band lies.
inline Extent outer_tenth(Extent area) {
  return {area.start, area.sectors / 10};
}

// Finds free segments ahead of need, outermost first, so that taking one cannot miss.
class Allocator {
 public:
  enum class Zone { kOrdinary, kFastBand };

  // Two free segments. The first is no longer than the second.
  struct Pair {
    SegmentEntry original;
    SegmentEntry copy;
  };

  Allocator(UsageTable& usage, const Superblock& super, const Shape& shape);

  // Sets the segments before `end` aside: ordinary writes go there only when all else is full.
  void set_fast_band(Irreversible& tx, Sector end);

  // Gathers segments for `blocks`, or as many as there are.
  void gather(Irreversible& tx, uint64_t blocks, Zone zone);
  uint64_t gathered_blocks(Zone zone) const { return pool(zone).blocks; }
  uint64_t gathered_blocks() const { return pools_[0].blocks + pools_[1].blocks; }

  // Opens the gathered segment that is quickest to reach from the last one: the next inward that
  // is long enough.
  std::optional<SegmentEntry> take(Irreversible& tx, Zone zone, uint64_t least_blocks = 0);
  // The segment that take() would open for ordinary writes, and one far from it. May miss.
  std::optional<Pair> find_pair(const Transaction& tx) const;
  void take(Irreversible& tx, const Pair& pair);
  // Opens a free segment that is not for the log, until UsageTable::give_back().
  void withdraw(Irreversible& tx, const SegmentEntry& segment);

  // Forgets what was gathered, before segments are cut anew.
  void reset(Irreversible& tx);
  void follow_resize(Irreversible& tx);

 private:
  // No free segment of the range lies before page `cursor`, unless it is in `segments`.
  struct Pool {
    Extent range;
    uint64_t cursor = 0;
    std::map<Sector, SegmentEntry> segments;
    uint64_t blocks = 0;
    Sector last_taken;
  };

  const Pool& pool(Zone zone) const { return pools_[static_cast<size_t>(zone)]; }
  Pool& pool(Zone zone) { return pools_[static_cast<size_t>(zone)]; }
  void divide_at(Sector band_end);
  Zone source_for(Zone zone, uint64_t least_blocks = 0) const;
  std::optional<SegmentEntry> next_in(Zone zone, uint64_t least_blocks = 0) const;
  std::optional<SegmentEntry> find_far_from(const Transaction& tx, const SegmentEntry& near) const;
  void fill(Irreversible& tx, Pool& pool, uint64_t blocks);

  UsageTable& usage_;
  const Superblock& super_;
  const Shape& shape_;
  std::array<Pool, 2> pools_;
};

}  // namespace tracklfs::lfs
