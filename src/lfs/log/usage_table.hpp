#pragma once

#include <set>

#include "lfs/format/usage.hpp"
#include "lfs/store/store.hpp"

namespace lfs {

// Whether cleaning the segment could free a useful amount.
bool is_cleanable(const SegmentEntry& segment, const Superblock& super);
PageSummary summarise(const UsagePage& page, const Superblock& super);
// Whether page `number` lists segments that are in order and in their place.
bool is_well_formed(const UsagePage& page, uint64_t number, const Superblock& super);

// The IFILE. Use it inside a transaction. The methods that change it keep() their changes, and
// whatever the transaction did before.
class UsageTable {
 public:
  UsageTable(Store& store, const Superblock& super);

  uint64_t page_of(Sector sector) const { return sector.value / super_.page_sectors; }
  const UsagePage& page(uint64_t number) const;
  // The summaries of page `number` and of those after it in the same block of the index.
  std::span<const PageSummary> summaries_from(uint64_t number) const;
  // The segment that holds `sector`.
  SegmentEntry segment_at(Sector sector) const;

  // Takes in the store's usage changes. Until then, live counts and summaries lag behind.
  void settle();
  void set_stuck(Sector segment, bool stuck);
  // For fsck.lfs: forgets every segment, and the changes that were yet to be taken in.
  void clear();
  // Gives page `number` another list of segments.
  void recut(uint64_t number, std::span<const SegmentEntry> segments);

  bool is_free(const SegmentEntry& segment) const;
  bool is_open(const SegmentEntry& segment) const { return open_.contains(segment.extent().start); }
  // Hands a free segment to the log, until a kSegmentClosed change.
  void open(Extent segment);
  // Undoes that, for a segment that was not written.
  void give_back(Extent segment);

  uint64_t free_blocks() const { return free_blocks_; }
  // In empty segments that the next checkpoint will free.
  uint64_t waiting_blocks() const { return waiting_[0].blocks + waiting_[1].blocks; }
  void checkpoint_completed(Generation generation);
  // The lowest segment that has become free since the last call.
  std::optional<Sector> take_lowest_freed() { return std::exchange(lowest_freed_, std::nullopt); }

 private:
  struct Place {
    uint64_t page;
    size_t slot;
  };
  struct Waiting {
    uint64_t blocks = 0;
    std::optional<Sector> lowest;
  };

  Place locate(Sector sector) const;
  UsagePage& edit_page(uint64_t number);
  void apply(const UsageChange& change);
  Miss pages_missed_by_changes() const;
  void refresh_summaries();
  // Adds a segment to every sum (sign 1), or takes it out (sign -1).
  void account(const SegmentEntry& segment, int sign);

  Store& store_;
  const Superblock& super_;
  Generation completed_;
  uint64_t free_blocks_;
  std::array<Waiting, 2> waiting_;  // by the parity of the generation that they wait for
  std::optional<Sector> lowest_freed_;
  std::set<Sector> open_;
  std::set<uint64_t> stale_summaries_;
};

}  // namespace lfs
