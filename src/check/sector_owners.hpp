// From a place on the disk to what lies there.
#pragma once

#include <map>
#include <set>

#include "check/snapshot_damage.hpp"

namespace tracklfs::check {

// It reads summaries and metadata, and never the data that is asked about. The volume may be in
// use.
class SectorOwners {
 public:
  // `progressed` may throw.
  SectorOwners(lfs::Volume& volume, std::function<void()> progressed)
      : volume_(volume), progressed_(std::move(progressed)) {}

  void add(Sector sector);
  // Every name of each file that is there, in snapshots too; then whatever else is.
  std::vector<Finding> findings();

 private:
  std::optional<std::string_view> fixed_use(Sector sector) const;
  std::optional<lfs::SegmentEntry> segment_holding(Sector sector);
  bool find_summary(const lfs::SegmentEntry& segment, Sector sector);
  void add_block(const lfs::Summary::Entry& entry, bool is_paired);

  lfs::Volume& volume_;
  lfs::RawAccess raw_{volume_};
  const std::function<void()> progressed_;

  std::optional<lfs::SegmentEntry> segment_;  // the last that was found
  std::optional<lfs::Summary> summary_;       // likewise
  Extent unlisted_;                           // the last segment's part that no summary leads to
  std::set<Sector> blocks_;

  std::map<std::pair<InodeNumber, std::string_view>, BlockIndex> files_;  // the first block of each
  std::set<InodeNumber> linked_;
  SnapshotDamage snapshots_{volume_, progressed_};
  std::set<std::string> others_;
};

}  // namespace tracklfs::check
