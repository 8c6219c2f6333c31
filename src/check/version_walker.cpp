#include "check/version_walker.hpp"

#include <algorithm>

#include "lfs/store/twinning.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/tables/owner.hpp"

namespace tracklfs::check {
namespace {

bool outlives(const lfs::Transaction& tx, lfs::Generation generation, const lfs::Owner& owner,
              const lfs::Pointer& pointer) {
  for (const lfs::Snapshot* later = tx.snapshots().first_from(generation + 1); later != nullptr;
       later = tx.snapshots().first_from(later->generation() + 1)) {
    if (const std::optional<lfs::Pointer> theirs =
            pointer_in(tx, lfs::View::of(*later), owner, pointer)) {
      return *theirs == pointer;
    }
  }
  return pointer_in(tx, tx.live(), owner, pointer) == pointer;
}

}  // namespace

std::vector<lfs::Snapshot> kept_snapshots(lfs::Volume& volume) {
  return lfs::RawAccess(volume).store.transact([](const lfs::Transaction& tx) {
    std::vector<lfs::Snapshot> all;
    for (const auto& [generation, snapshot] : tx.snapshots().kept()) {
      all.push_back(snapshot);
    }
    std::ranges::reverse(all);
    return all;
  });
}

std::optional<lfs::Pointer> pointer_in(const lfs::Transaction& tx, lfs::View view,
                                       const lfs::Owner& owner, const lfs::Pointer& sought) {
  try {
    return lfs::find_pointer(tx, view, owner, sought);
  } catch (const Error&) {
    return std::nullopt;
  }
}

uint64_t blocks_behind(const lfs::Transaction& tx, lfs::View view, const lfs::Owner& owner,
                       const lfs::Pointer& pointer) {
  if (!pointer.is_compressed() || pointer_in(tx, view, owner, pointer) != pointer) {
    return 1;
  }
  return lfs::TreeReader(tx, *lfs::find_root(tx, view, owner))
      .members(owner.index, pointer)
      .count();
}

VersionWalker::VersionWalker(lfs::Volume& volume, Lookout lookout)
    : raw_(volume),
      lookout_(std::move(lookout)),
      area_(volume.shape().segment_area),
      reads_left_(4 * std::min(area_.sectors, volume.device().info().whole().sectors) /
                  kSectorsPerBlock) {}

void VersionWalker::walk_live(const Visitor& visit) {
  const lfs::CheckpointRecord state =
      raw_.store.transact([](const lfs::Transaction& tx) { return tx.state(); });
  walk_files({state.inode_table, state.inode_bitmap, state.orphans},
             {[](const auto&...) { return false; }, visit});
}

void VersionWalker::walk_held(const lfs::Snapshot& snapshot, const Visitor& visit) {
  walk_files(lfs::View::of(snapshot),
             {[&](const lfs::Transaction& tx, const lfs::Owner& owner, const lfs::Pointer& block) {
                return outlives(tx, snapshot.generation(), owner, block);
              },
              visit});
}

void VersionWalker::walk_deferred(const lfs::DeferredFree& entry, const Visitor& visit) {
  const lfs::Branch top{entry.pointer};
  const bool of_metadata = (entry.flags & lfs::DeferredFree::kMetadata) != 0;
  walk({entry.level > 0 ? bytes_of(top) : bytes_of(entry.pointer), entry.level},
       {entry.has_inodes() ? lfs::TreeKind::kInodeTable : lfs::TreeKind::kNone},
       of_metadata ? lfs::Content::kMetadata : lfs::Content::kData,
       {[&](const lfs::Transaction&, const lfs::Owner&, const lfs::Pointer& block) {
          return block.birth <= entry.kept_births;
        },
        visit});
}

void VersionWalker::walk_files(lfs::View files, const Errand& errand) {
  for (const auto& [root, kind] : {std::pair(&files.inode_table, lfs::TreeKind::kInodeTable),
                                   std::pair(&files.inode_bitmap, lfs::TreeKind::kInodeBitmap),
                                   std::pair(&files.orphans, lfs::TreeKind::kOrphans)}) {
    walk(lfs::Root(*root).entries(), {kind}, lfs::Content::kMetadata, errand);
  }
}

void VersionWalker::walk_inodes(const lfs::Block& block, BlockIndex index, const Errand& errand) {
  InodeNumber number{index.value * lfs::kInodesPerBlock};
  for (const lfs::Inode& inode : view_as<std::array<lfs::Inode, lfs::kInodesPerBlock>>(block)) {
    walk(lfs::Root(inode.contents).entries(), {lfs::TreeKind::kContents, number, inode.incarnation},
         lfs::content_of(inode), errand);
    walk(lfs::Root(inode.xattrs).entries(), {lfs::TreeKind::kXattrs, number, inode.incarnation},
         lfs::Content::kMetadata, errand);
    ++number;
  }
}

// It also reads together those that lead on.
void VersionWalker::locate(std::span<Reached> children) {
  bool fetched = false;
  raw_.store.transact([&](const lfs::Transaction& tx) {
    lfs::Miss miss;
    for (Reached& child : children) {
      child.location = tx.locate(child.pointer());
      child.damaged =
          !child.location.is_block_in(area_) || (child.leads_on() && child.pointer().is_packed());
      if (child.leads_on() && !child.damaged && !tx.find(child.location)) {
        miss.blocks.push_back(child.location);
      }
    }
    if (!miss.blocks.empty() && !std::exchange(fetched, true)) {
      throw lfs::Miss(std::move(miss));
    }
  });
}

lfs::BlockRef VersionWalker::read(const lfs::Pointer& pointer) {
  if (reads_left_ == 0) {
    return nullptr;
  }
  --reads_left_;
  try {
    return raw_.store.transact([&](const lfs::Transaction& tx) {
      tx.read(pointer);
      return tx.find(pointer);
    });
  } catch (const Error&) {
    return nullptr;
  }
}

void VersionWalker::walk(lfs::Entries entries, const lfs::Owner& parent, lfs::Content leaves,
                         const Errand& errand) {
  if (all_zero(entries.bytes)) {
    return;
  }
  std::vector<Reached> children;
  size_t slot = 0;  // a miss resumes here
  raw_.store.transact([&](const lfs::Transaction& tx) {
    for (; slot < entries.size(); ++slot) {
      const lfs::Pointer& pointer = entries.pointer(slot);
      lfs::Owner owner = parent;
      owner.level = entries.level;
      owner.index += slot * entries.blocks_each();
      if ((pointer.is_stored() || tx.dirty().holds(pointer)) && !entries.repeats(slot) &&
          !errand.skip(tx, owner, pointer)) {
        children.push_back({.owner = owner,
                            .branch = owner.level > 0 ? entries.branch(slot) : lfs::Branch{pointer},
                            .twinned = lfs::is_twinned(leaves, owner.level),
                            .members = entries.sharers(slot)});
      }
    }
  });
  for (const Reached& child : children) {
    if (lookout_ && child.pointer().is_stored()) {
      lookout_(child.owner, child.pointer());
    }
  }
  locate(children);
  for (Reached& child : children) {
    const bool is_stored = child.pointer().is_stored();
    lfs::BlockRef block;
    if (child.leads_on() && !(is_stored && child.damaged)) {
      block = read(child.pointer());
      child.damaged = !block;
    }
    if (is_stored) {
      errand.visit(child);
    }
    if (block && entries.level > 0) {
      walk({*block, entries.level - 1}, child.owner, leaves, errand);
    } else if (block) {
      walk_inodes(*block, child.owner.index, errand);
    }
  }
}

}  // namespace tracklfs::check
