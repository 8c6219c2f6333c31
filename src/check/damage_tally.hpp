// From damaged blocks to the files that they belong to, in one version of the files.
#pragma once

#include <functional>
#include <map>

#include "lfs/raw_access.hpp"

namespace tracklfs::check {

class DamageTally {
 public:
  struct Blocks {
    uint64_t count = 0;
    BlockIndex first{UINT64_MAX};
  };
  using Trees = std::map<std::pair<InodeNumber, lfs::TreeKind>, Blocks>;

  void add(const lfs::Owner& owner, uint64_t count);

  const Trees& trees() const { return trees_; }
  bool has_lost_inodes() const { return !lost_inodes_.empty(); }
  // The number may bear a snapshot's.
  bool has_lost(InodeNumber number) const;

 private:
  Trees trees_;
  std::vector<std::pair<BlockIndex, BlockIndex>> lost_inodes_;  // ranges of the inode table
};

// What has become of a file's contents, or of its extended attributes.
std::string describe_damage(lfs::TreeKind tree, const DamageTally::Blocks& blocks);

// An inode knows only one of its directories, so its other names take a search.
bool has_other_names(lfs::Volume& volume, InodeNumber number);

// Searches the whole tree under `top` for the names of the inodes that are wanted. Those of a
// snapshot bear its number. The volume may be in use. `progressed` may throw.
std::multimap<InodeNumber, std::string> find_paths(
    lfs::Volume& volume, InodeNumber top, const std::function<bool(InodeNumber)>& is_wanted,
    const std::function<void()>& progressed);

}  // namespace tracklfs::check
