#pragma once

#include <functional>
#include <mutex>

#include "lfs/sync/checkpointer.hpp"
#include "lfs/upkeep/twins.hpp"

namespace tracklfs::lfs {

// The steps that give a volume more segments or fewer, and another size.
//
// Any sectors may be without a segment, so each step leaves a sound volume. The size changes with
// one write of the superblock, once no checkpoint has a segment where the new size allows none.
//
// For a step that changes anything, hold Volume::upkeep_mutex() and find the volume writable.
class Resizer {
 public:
  // Moves the live blocks out of these segments, as far as there is room.
  using Mover = std::function<void(std::span<const SegmentEntry> victims)>;

  struct PageRange {
    uint64_t first = 0;
    uint64_t end = 0;
  };

  Resizer(Parts& parts, Checkpointer& checkpointer, Twins& twins)
      : parts_(parts), checkpointer_(checkpointer), twins_(twins) {}

  // Held for a whole resize. It comes before the upkeep mutex.
  std::timed_mutex& mutex() { return mutex_; }

  // The pages of the usage table that may list a segment which overlaps `extent`.
  PageRange pages_over(Extent extent) const;
  // The blocks that the segments which overlap any of `extents` can hold. Zero if there are none.
  uint64_t capacity_over(std::span<const Extent> extents);

  // How many blocks files would have to give up for the volume to do with that capacity, and with
  // that number of pages.
  uint64_t lacking_for(uint64_t capacity, uint64_t pages);
  // If that is none, this keeps files within the capacity until release_limit(). It may be called
  // again as pages go. Returns what is lacking.
  uint64_t limit_to(uint64_t capacity, uint64_t pages);
  void release_limit();

  // Takes some of the page's segments that overlap `extent` out of the table, the last ones first,
  // and returns how many. None if no such segment is left. It needs room to move one.
  std::optional<size_t> vacate_some(uint64_t page, Extent extent, const Mover& move);
  // It lists no segment, and the later pages have been erased.
  void erase_page(uint64_t page);
  // Cuts segments wherever the page has room for more.
  void fill_page(uint64_t page);
  // The page from which the segments at the volume's end may be missing.
  uint64_t first_unfinished_page();

  // No segment may lie beyond the new end, or in a place that the new size reserves.
  void set_size(uint64_t sectors);

  // At a mount: gives the volume's end the segments that a resize was cut short of giving it, or
  // had taken away.
  void recover();

 private:
  std::vector<SegmentEntry> segments_of(const Transaction& tx, uint64_t page) const;
  std::vector<SegmentEntry> last_first(const Transaction& tx, uint64_t page, Extent extent) const;
  SegmentEntry original_of(const Transaction& tx, const SegmentEntry& segment) const;
  size_t drop(Irreversible& tx, uint64_t page, std::span<const SegmentEntry> segments);
  size_t drop_empty(uint64_t page, Extent extent);
  std::vector<Extent> hold_some(uint64_t page, Extent extent);
  std::vector<SegmentEntry> victims_for(std::span<const Extent> held);
  size_t drop_or_release(uint64_t page, std::span<const Extent> held);
  std::vector<SegmentEntry> cut_gap(Extent gap, Sector before, uint64_t longest_sectors) const;
  void zero_new_satellites(const Superblock& before, const Superblock& after);

  Parts& parts_;
  Checkpointer& checkpointer_;
  Twins& twins_;
  std::timed_mutex mutex_;
};

}  // namespace tracklfs::lfs
