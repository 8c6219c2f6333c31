#pragma once

#include <map>
#include <vector>

#include "check/check.hpp"
#include "lfs/raw_access.hpp"

namespace tracklfs::check {

// The checker's own copy of the usage table, with what the pointers say beside it.
class SegmentMap {
 public:
  // Reads the table. The segments of a page that is lost are worked out from their summaries.
  SegmentMap(lfs::Volume& volume, const Progress& progress, std::vector<Finding>& findings);

  // The segment that holds all of `extent`.
  std::optional<Extent> segment_of(Extent extent) const;
  bool has_stuck() const;
  // Those in which something may be live, without their twins.
  std::vector<Extent> in_use() const;

  void start_counting();
  void pin(Extent extent);
  // Also pins it.
  void count(Extent block, lfs::Generation birth);
  // Compares the table, and the changes that it has yet to take in, with the count.
  void compare(std::vector<Finding>& findings);
  struct SalvageOrder {
    std::vector<Extent> with_unreached;  // more is live in them than the count has found
    std::vector<Extent> others;          // that have ever been written, as far as is known
  };
  SalvageOrder sort_for_salvage() const;
  // Gives the volume a table made from the count. A pinned segment is not reused before the next
  // checkpoint, since a repair that is cut short has to start again from what is there.
  void install();

 private:
  struct Segment {
    lfs::SegmentEntry entry{};
    uint32_t counted_sectors = 0;
    bool salvaged = false;
    bool pinned = false;
  };

  bool read_page(uint64_t number, std::vector<Finding>& findings);
  void salvage_until(Sector end, const Progress& progress);
  void drop_reserved(std::vector<Finding>& findings);
  // The live sectors that the table has yet to take in, by segment.
  std::map<size_t, int64_t> pending_changes() const;
  void compare_totals(std::vector<Finding>& findings) const;
  void check_pairs(std::vector<Finding>& findings);
  // Of the segment that is paired with the one at `index`.
  std::optional<size_t> partner_of(size_t index) const;
  Sector end() const;
  // The first segment that ends after `sector`.
  size_t index_from(Sector sector) const;
  std::optional<size_t> index_of(Extent extent) const;

  lfs::Volume& volume_;
  lfs::RawAccess raw_{volume_};
  std::vector<Segment> segments_;
  bool has_lost_pairs_ = false;
};

}  // namespace tracklfs::check
