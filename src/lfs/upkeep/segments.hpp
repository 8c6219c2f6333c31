#pragma once

#include <functional>

#include "lfs/parts.hpp"

namespace tracklfs::lfs {

// A segment's entry in the usage table, and what only a running volume knows of it.
struct SegmentStatus {
  SegmentEntry entry{};
  bool open = false;              // the log is writing to it
  bool free = false;              // no checkpoint refers to it
  bool holds_checkpoint = false;  // the log's copy of the record, which dies with the next one

  // A copy becomes empty with its original.
  bool may_be_emptied() const { return !open && !holds_checkpoint && !entry.is_copy(); }
};

// The segments of a volume, for work that walks them. Each call is one instant: a busy volume
// changes between two. Visitors run under the volume's lock, so they may not call it. Safe from any
// thread.
class Segments {
 public:
  // Given the segments of two pages, and how many blocks of them may go out of use until the next
  // checkpoint, returns those that should take their place, if any.
  using Recutter = std::function<std::optional<std::vector<SegmentEntry>>(
      std::span<const SegmentStatus> segments, int64_t budget, Generation now)>;

  explicit Segments(Parts& parts) : parts_(parts) {}

  // Brings the table up to date. Live counts and the index lag behind until then.
  void update();
  Space::Status space();
  Space::Status updated_space();
  uint64_t free_blocks();

  uint64_t pages() const { return parts_.current_super.get().shape().usage_pages; }
  uint64_t page_of(Sector sector) const { return parts_.usage.page_of(sector); }
  Sector page_start(uint64_t page) const { return {page * parts_.super.page_sectors}; }

  void visit_index(uint64_t first_page, uint64_t end_page,
                   const std::function<void(uint64_t page, const UsageIndexEntry&)>& visit);
  UsageIndexEntry index_entry(uint64_t page);
  void visit_page(uint64_t page, const std::function<void(const SegmentStatus&)>& visit);
  std::vector<SegmentStatus> page(uint64_t page);
  std::vector<SegmentStatus> updated_page(uint64_t page);
  // None between segments, or beyond the last.
  std::optional<SegmentEntry> holding(Sector sector);

  // Keeps the next adjacent free segments of a page, within `range`, from the log until they are
  // given back. It leaves what a checkpoint needs.
  std::vector<Extent> withdraw_run(uint64_t page, Extent range);
  void give_back(std::span<const Extent> run);

  // Replaces the segments of `page` and the next, since a track may reach across. False if
  // `recutter` offers nothing that fits.
  bool recut(uint64_t page, const Recutter& recutter);

  // Sets the segments before `end` aside: ordinary writes go there only when all else is full.
  void set_fast_band(Sector end);
  // The free blocks there, counting no further than `wanted`.
  uint64_t fast_band_room(uint64_t wanted);

 private:
  void visit_page(const Transaction& tx, uint64_t page,
                  const std::function<void(const SegmentStatus&)>& visit) const;
  void add_page(const Transaction& tx, uint64_t page, std::vector<SegmentStatus>& segments) const;
  std::span<const SegmentEntry> part_in(uint64_t page,
                                        std::span<const SegmentEntry> segments) const;
  bool fits(const Transaction& tx, uint64_t page, std::span<const SegmentEntry> segments) const;

  Parts& parts_;
};

}  // namespace tracklfs::lfs
