#pragma once

#include <functional>

#include "lfs/raw_access.hpp"
#include "lfs/store/tree.hpp"

namespace tracklfs::check {

// Finds the stored blocks of trees that are not to be edited: a snapshot's, or those that wait to
// be freed. It reads index nodes and inodes, and nothing else. The volume must not be in use.
class VersionWalker {
 public:
  struct Reached {
    lfs::Owner owner;
    lfs::Branch branch;  // without counts at level 0
    lfs::Location location;
    bool twinned = false;
    lfs::Members members;  // of a cluster
    bool damaged = false;  // it has no valid place, or it had to be read and could not be

    const lfs::Pointer& pointer() const { return branch.pointer; }
    lfs::BlockName name() const { return lfs::BlockName::of(pointer()); }
    lfs::BlockRun run() const {
      const bool trusted = lfs::Location::of(pointer()).has_valid_length();
      return lfs::BlockRun::of(name(), trusted ? pointer().extent().sectors : kSectorsPerBlock,
                               twinned);
    }
    bool leads_on() const { return owner.level > 0 || owner.tree == lfs::TreeKind::kInodeTable; }
    bool is_given_up() const { return location == lfs::Location{}; }
  };
  // Parents come before their children.
  using Visitor = std::function<void(const Reached&)>;
  // Told of each pointer before its block is located.
  using Lookout = std::function<void(const lfs::Owner&, const lfs::Pointer&)>;

  explicit VersionWalker(lfs::Volume& volume, Lookout lookout = {});

  void walk_live(const Visitor& visit);
  // The blocks that belong on the snapshot's held list: those that the next version, a snapshot or
  // the live files, no longer has. Where damage hides that one, the one after it decides.
  void walk_held(const lfs::Snapshot& snapshot, const Visitor& visit);
  void walk_deferred(const lfs::DeferredFree& entry, const Visitor& visit);

 private:
  // True for a pointer that is passed over, with all under it.
  using Skip = std::function<bool(const lfs::Transaction&, const lfs::Owner&, const lfs::Pointer&)>;
  struct Errand {
    Skip skip;
    const Visitor& visit;
  };

  void walk_files(lfs::View files, const Errand& errand);
  void walk(lfs::Entries entries, const lfs::Owner& parent, lfs::Content leaves,
            const Errand& errand);
  void walk_inodes(const lfs::Block& block, BlockIndex index, const Errand& errand);
  void locate(std::span<Reached> children);
  lfs::BlockRef read(const lfs::Pointer& pointer);

  lfs::RawAccess raw_;
  const Lookout lookout_;
  const Extent area_;
  uint64_t reads_left_;  // nodes that point to each other many times over must not take forever
};

// The kept snapshots, the newest first.
std::vector<lfs::Snapshot> kept_snapshots(lfs::Volume& volume);

// As lfs::find_pointer(). None if damage bars the way to that place.
std::optional<lfs::Pointer> pointer_in(const lfs::Transaction& tx, lfs::View view,
                                       const lfs::Owner& owner, const lfs::Pointer& sought = {});

// How many of that version's blocks `pointer` stands for: more than one only for a cluster.
uint64_t blocks_behind(const lfs::Transaction& tx, lfs::View view, const lfs::Owner& owner,
                       const lfs::Pointer& pointer);

}  // namespace tracklfs::check
