#pragma once

#include <map>
#include <set>

#include "lfs/format/superblock.hpp"
#include "lfs/format/usage.hpp"
#include "lfs/store/transaction.hpp"

namespace tracklfs::lfs {

// Whether cleaning the segment could free a useful amount.
bool is_cleanable(const SegmentEntry& segment, const Superblock& super);
UsageIndexEntry index_entry_of(const UsagePage& page, const Superblock& super);
// Whether the two, of which the first is in use, are a pair as they should be.
bool is_sound_pair(const SegmentEntry& original, const SegmentEntry& copy);
// Whether page `number` lists segments that are in order and in their place.
bool is_well_formed(const UsagePage& page, uint64_t number, const Superblock& super,
                    const Shape& shape);

// The IFILE. It keeps sums beside the pages, which no undo log covers, so its changes are
// irreversible.
class UsageTable {
 public:
  UsageTable(const Superblock& super, const Shape& shape, const CheckpointRecord& checkpoint);

  uint64_t page_of(Sector sector) const { return sector.value / super_.page_sectors; }
  const UsagePage& page(const Transaction& tx, uint64_t number) const;
  // The index's entries for page `number`, and for those after it in the same block.
  std::span<const UsageIndexEntry> index_from(const Transaction& tx, uint64_t number) const;
  // The segment that holds `sector`.
  SegmentEntry segment_at(const Transaction& tx, Sector sector) const;
  // That segment's temperature, if its page is in memory. It neither misses nor fails.
  std::optional<uint8_t> cached_temperature_at(const Transaction& tx, Sector sector) const;

  // Takes in the transaction's usage changes. Until then, live counts and the index lag behind.
  void apply_changes(Irreversible& tx);
  void set_stuck(Irreversible& tx, Sector segment, bool stuck);
  // For fsck.lfs: forgets every segment, and the changes that were yet to be taken in.
  void clear(Irreversible& tx);
  // Gives page `number` another list of segments.
  void recut(Irreversible& tx, uint64_t number, std::span<const SegmentEntry> segments);
  // While a volume is being resized, the pages at its end may be holes, which list no segment.
  uint64_t stored_pages(const Transaction& tx) const;
  void erase_last_page(Irreversible& tx, uint64_t number);

  bool is_free(const SegmentEntry& segment) const;
  bool is_open(const SegmentEntry& segment) const { return open_.contains(segment.extent().start); }
  // Hands a free segment to the log, until a kSegmentClosed change.
  void open(Irreversible& tx, Extent segment);
  // Has two open segments become a pair with the first block that `original` takes.
  void pair(Irreversible& tx, Sector original, Sector copy);
  // A segment that is held counts as open, so it stays out of use when it becomes empty. `segment`
  // is up to date, and not free.
  void set_held(Irreversible& tx, const SegmentEntry& segment, bool held);
  // Undoes open(), for a segment that was not written.
  void give_back(Irreversible& tx, Extent segment);

  // At most how many of the IFILE's blocks a checkpoint writes, if it places `blocks` of others.
  uint64_t blocks_dirtied_by(const Transaction& tx, uint64_t blocks) const;

  uint64_t free_blocks() const { return free_blocks_; }
  // In empty segments that the next checkpoint will free.
  uint64_t waiting_blocks() const { return waiting_[0].blocks + waiting_[1].blocks; }
  void checkpoint_completed(Irreversible& tx, Generation generation);
  // The lowest segment that has become free since the last call.
  std::optional<Sector> take_lowest_freed(Irreversible& /*tx*/) {
    return std::exchange(lowest_freed_, std::nullopt);
  }

 private:
  struct Place {
    uint64_t page;
    size_t slot;
  };
  struct Waiting {
    uint64_t blocks = 0;
    std::optional<Sector> lowest;
  };

  Place locate(const Transaction& tx, Sector sector) const;
  UsagePage& edit_page(Irreversible& tx, uint64_t number);
  void apply(Irreversible& tx, const UsageChange& change);
  SegmentEntry* edit_copy_of(Irreversible& tx, const SegmentEntry& segment);
  void apply_to(Irreversible& tx, SegmentEntry& segment, const UsageChange& change, Sector twin,
                bool is_copy);
  Miss pages_missed_by_changes(const Transaction& tx) const;
  void refresh_index(Irreversible& tx);
  // Adds a segment to every sum (sign 1), or takes it out (sign -1).
  void account(Irreversible& tx, const SegmentEntry& segment, int sign);

  const Superblock& super_;
  const Shape& shape_;
  Generation completed_;
  uint64_t free_blocks_;
  std::array<Waiting, 2> waiting_;  // by the parity of the generation that they wait for
  std::optional<Sector> lowest_freed_;
  std::set<Sector> open_;
  std::map<Sector, Sector> open_pairs_;  // from the original to the copy
  std::set<uint64_t> stale_pages_;
};

}  // namespace tracklfs::lfs
