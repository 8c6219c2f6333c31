#pragma once

#include "check/diagnosis.hpp"

namespace tracklfs::check {

// Sets right, in memory, what a diagnosis found. It keeps no account of space: the totals and the
// usage table have to be counted anew afterwards.
class Repairer {
 public:
  Repairer(lfs::Volume& volume, const Diagnosis& diagnosis)
      : volume_(volume), diagnosis_(diagnosis) {}

  // Makes every structure usable. It takes no inode number, so the journal can be replayed after
  // it.
  void fix_structures();
  void fill_lost_and_found();
  // Makes way for SegmentMap::install().
  void drop_usage_table();
  // Moves the blocks that lie in no segment.
  void move_strays();

 private:
  void fix_inodes();
  void rebuild_bitmaps();
  void rebuild_directory(InodeNumber number, const std::vector<InodeGraph::Entry>& entries);
  InodeNumber lost_and_found(lfs::Transaction& tx);
  std::string unused_name(const lfs::Transaction& tx, InodeNumber directory, std::string name);

  lfs::Volume& volume_;
  lfs::RawAccess raw_{volume_};
  const Diagnosis& diagnosis_;
};

}  // namespace tracklfs::check
