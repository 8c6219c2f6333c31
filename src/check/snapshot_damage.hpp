// Saying which snapshots, and which paths in them, a damaged block touches.
#pragma once

#include <functional>
#include <map>

#include "check/check.hpp"
#include "lfs/raw_access.hpp"

namespace tracklfs::check {

// Searches the whole tree under `top` for the names of the inodes that are wanted. Those of a
// snapshot bear its number. The volume may be in use. `progressed` may throw.
std::multimap<InodeNumber, std::string> find_paths(
    lfs::Volume& volume, InodeNumber top, const std::function<bool(InodeNumber)>& is_wanted,
    const std::function<void()>& progressed);

// The volume may be in use, and snapshots may come and go.
class SnapshotDamage {
 public:
  SnapshotDamage(lfs::Volume& volume, std::function<void()> progressed)
      : volume_(volume), progressed_(std::move(progressed)) {}

  // Counts it against each snapshot that holds it. False if none does.
  bool add(const lfs::Owner& owner, const lfs::Pointer& pointer);
  // All are losses.
  std::vector<Finding> findings();
  // The same places, for blocks that were given up earlier.
  std::vector<std::string> notes();

 private:
  struct Blocks {
    uint64_t count = 0;
    BlockIndex first{UINT64_MAX};
  };
  struct Harm {
    std::map<std::pair<InodeNumber, lfs::TreeKind>, Blocks> trees;
    std::vector<std::pair<BlockIndex, BlockIndex>> lost_inodes;  // ranges of the inode table

    bool has_lost(InodeNumber number) const;
  };

  bool has_other_names(InodeNumber number);
  void name(const lfs::Snapshot& snapshot, const Harm& harm, std::vector<Finding>& findings);

  lfs::Volume& volume_;
  lfs::RawAccess raw_{volume_};
  const std::function<void()> progressed_;
  std::map<lfs::Generation, Harm> harm_;
};

}  // namespace tracklfs::check
