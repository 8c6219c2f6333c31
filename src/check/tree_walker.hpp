#pragma once

#include <functional>
#include <vector>

#include "lfs/raw_access.hpp"
#include "lfs/store/tree.hpp"

namespace tracklfs::check {

// What the entry that leads to a block should be.
struct Fix {
  enum class Kind {
    kCut,      // a hole
    kLose,     // a part of a file that gives EIO
    kRecount,  // the same pointer, with `counts`
    kMove,     // the same contents, written elsewhere
    kRestore,  // `contents`, in place of their damaged copy
  };

  Kind kind;
  lfs::Owner owner;
  lfs::BlockCounts counts;
  lfs::BlockRef contents;
};

// An index node that cannot be read.
struct LostNode {
  lfs::Owner owner;
  lfs::Branch branch;            // what its parent says of it
  lfs::Generation snapshot = 0;  // that holds it; 0 for the live files
};

// Walks the trees of a volume that nothing is changing, and trusts nothing in them.
class TreeWalker {
 public:
  struct Visitor {
    // Every stored block that can be reached, index nodes included, and each cluster once.
    std::function<void(const lfs::Pointer&, const lfs::Location&, const lfs::Owner&, lfs::Members)>
        stored;
    // The blocks of level 0, in order. Without this they are file data, and are not read.
    std::function<void(BlockIndex, const lfs::Block&)> read;
    // File data from here on is wrong to have.
    BlockIndex end{UINT64_MAX};
  };
  struct Result {
    lfs::BlockCounts counts;  // as they will be after the fixes
    std::vector<Fix> fixes;   // children before parents
    std::vector<LostNode> lost_nodes;
    std::vector<std::pair<lfs::Owner, lfs::Pointer>> damaged;  // stored blocks of any level
    bool lost_earlier = false;
  };

  explicit TreeWalker(lfs::Volume& volume);

  // Visitors may start other walks.
  Result walk(lfs::Entries root, const lfs::Owner& owner, const Visitor& visitor);

 private:
  // What an entry leads to.
  struct Child {
    lfs::Location location;
    lfs::BlockRef block;  // null if it is not wanted, or cannot be had
    bool sound = false;   // it leads to a block at all, or is a reservation
  };

  std::vector<Child> fetch(lfs::Entries entries, bool with_blocks);
  lfs::BlockCounts walk(lfs::Entries entries, const lfs::Owner& parent, const Visitor& visitor,
                        Result& result);
  lfs::BlockCounts visit(lfs::Entries entries, size_t slot, const Child& child,
                         const lfs::Owner& owner, const Visitor& visitor, Result& result);

  lfs::Volume& volume_;
  lfs::RawAccess raw_{volume_};
  const Extent area_;
  uint64_t reads_left_;  // nodes that point to each other many times over must not take forever
};

}  // namespace tracklfs::check
