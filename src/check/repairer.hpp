#pragma once

#include "check/diagnosis.hpp"
#include "check/node_salvage.hpp"

namespace tracklfs::check {

// Puts in its place, in memory, a node that is verified, or the blocks of the inode table that
// stand for one. A file's unverified blocks stay lost. Snapshots find a verified node in the
// cache, for as long as `node` lives.
void graft(lfs::Volume& volume, const SalvagedNode& node);

// Empties a table without reading it, and keeps no account of its space.
void clear_table(lfs::Transaction& tx, lfs::WideRoot& root);

// Sets right, in memory, what a diagnosis found. It keeps no account of space: the totals and the
// usage table have to be counted anew afterwards, and the snapshots' lists rebuilt.
class Repairer {
 public:
  Repairer(lfs::Volume& volume, const Diagnosis& diagnosis)
      : volume_(volume), diagnosis_(diagnosis) {}

  // Makes every structure usable. It takes no inode number, so the journal can be replayed after
  // it.
  void fix_structures();
  void fill_lost_and_found();
  // Gives a file's unverified blocks to a new file in lost+found, so that no program takes them
  // for the original's.
  void keep_unverified(InodeNumber number, std::span<const SalvagedNode> nodes);
  static std::string unverified_name(InodeNumber number) {
    return InodeGraph::found_name(number) + ".unverified";
  }
  // Writes a new file in lost+found, for its owner.
  void leave_text(std::string_view name, std::string_view text);
  // Makes way for SegmentMap::install().
  void drop_usage_table();
  // Moves the blocks that lie in no segment.
  void move_strays();

 private:
  void fix_inodes();
  void rebuild_bitmaps();
  void rebuild_directory(InodeNumber number, const std::vector<InodeGraph::Entry>& entries);
  InodeNumber lost_and_found(lfs::Transaction& tx);
  lfs::Inode& add_found_file(lfs::Transaction& tx, std::string name, InodeNumber owned_like);
  std::string unused_name(const lfs::Transaction& tx, InodeNumber directory, std::string name);

  lfs::Volume& volume_;
  lfs::RawAccess raw_{volume_};
  const Diagnosis& diagnosis_;
};

}  // namespace tracklfs::check
