#pragma once

#include "lfs/check/survey.hpp"

namespace lfs {

// Sets right, in memory, what a survey found. It keeps no account of space: the totals and the
// usage table have to be counted anew afterwards.
class Mender {
 public:
  Mender(Parts& parts, const Survey& survey)
      : parts_(parts), store_(parts.store), survey_(survey) {}

  // Makes every structure usable. It takes no inode number, so the journal can be replayed after
  // it.
  void mend_structures();
  void fill_lost_and_found();
  // Makes way for SegmentMap::install().
  void drop_usage_table();
  // Moves the blocks that lie in no segment.
  void move_strays();

 private:
  MutableEntries root_of(const Owner& owner);
  void drop_dirty(const Pointer& pointer, unsigned level);
  template <size_t kBytes>
  void clear(TreeRoot<kBytes>& root);
  void apply(const Mend& mend);
  void mend_inodes();
  void rebuild_bitmaps();
  void rebuild_directory(InodeNumber number, const std::vector<Census::Entry>& entries);
  InodeNumber lost_and_found();
  std::string unused_name(InodeNumber directory, std::string name);

  Parts& parts_;
  Store& store_;
  const Survey& survey_;
};

}  // namespace lfs
