#pragma once

#include <sys/stat.h>

#include "base/random.hpp"
#include "lfs/format/inode.hpp"
#include "lfs/types.hpp"

namespace tracklfs::lfs {

// Checks, in constant memory, that changes to entries and to link counts agree. Each name adds a
// secret hash of what it leads to, and each link takes that away, so only agreement sums to zero.
class NameLedger {
 public:
  // `count` is 1 for an entry that is added, and -1 for one that is removed.
  void note_entry(InodeNumber directory, InodeNumber inode, uint32_t type, int64_t count) {
    sum_ += static_cast<uint64_t>(count) * hash(inode, type, directory);
  }
  // Likewise for an inode as it comes to be, and as it was.
  void note_inode(InodeNumber number, const Inode& inode, int64_t count) {
    const int64_t names =
        inode.is_directory() ? std::min<uint32_t>(inode.links, 1) : inode.links.value();
    if (number != kRootInode) {
      note_entry({inode.parent}, number, inode.mode & S_IFMT, -count * names);
    }
  }
  bool is_balanced() const { return sum_ == 0; }

 private:
  // Only a directory is bound to its parent.
  uint64_t hash(InodeNumber inode, uint32_t type, InodeNumber directory) const {
    uint64_t mixed = secret_;
    for (const uint64_t field :
         {inode.value, uint64_t{type}, S_ISDIR(type) ? directory.value : 0}) {
      mixed = Random(mixed ^ field).next();
    }
    return mixed;
  }

  const uint64_t secret_ = entropy();
  uint64_t sum_ = 0;
};

}  // namespace tracklfs::lfs
