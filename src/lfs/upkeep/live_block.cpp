#include "lfs/upkeep/live_block.hpp"

#include <algorithm>

#include "lfs/store/forwards.hpp"
#include "lfs/store/twinning.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/tables/owner.hpp"

namespace tracklfs::lfs {
namespace {

void add_clean_nodes(const Transaction& tx, const Owner& owner, unsigned lowest,
                     std::set<Sector>& nodes) {
  const std::optional<Root> root = find_root(tx, tx.live(), owner);
  for (unsigned level = lowest; root && level <= kMaxLevel; ++level) {
    const Pointer pointer = TreeReader(tx, *root).find(owner.index, level);
    if (!pointer.is_stored() || !nodes.insert(tx.locate(pointer).start()).second) {
      return;
    }
  }
}

bool is_versioned(TreeKind tree) {
  return std::ranges::count(kUnversionedTrees, tree) == 0;
}

// Whether the summary knows the owner's incarnation.
enum class Incarnation { kAsGiven, kAny };

// None if the way is damaged, which the store has then reported. If any block of the owner's span
// leads to a cluster at `cluster`, that is the one which it finds.
std::optional<LiveBlock> try_look_up(const Transaction& tx, View view, Owner owner,
                                     Incarnation incarnation, std::optional<Extent> cluster = {}) {
  try {
    if (incarnation == Incarnation::kAny && owner.belongs_to_inode()) {
      const Inode* inode = InodeReader(tx, view).find(owner.inode);
      owner.incarnation = inode != nullptr ? inode->incarnation.value() : 0;
    }
    const std::optional<Root> root = find_root(tx, view, owner);
    if (!root) {
      return LiveBlock{owner};
    }
    const TreeReader tree(tx, *root);
    if (cluster) {
      owner.index = tree.find_cluster(owner.index, *cluster).value_or(owner.index);
    }
    const Pointer pointer = tree.find(owner.index, owner.level);
    return LiveBlock{
        .owner = owner,
        .pointer = pointer,
        .location = tx.locate(pointer),
        .content = root->content_at(owner.level),
        .twinned = is_twinned(root->content, owner.level),
        .members = pointer.is_compressed() ? tree.members(owner.index, pointer) : Members{}};
  } catch (const Error&) {
    return std::nullopt;
  }
}

// A block's life is an interval. So if any snapshot holds one that was there in generation `since`,
// the first from then on does; only damage is a reason to ask the next.
std::optional<LiveBlock> find_at(const Transaction& tx, const Owner& owner, Incarnation incarnation,
                                 Extent extent, Pointer::Kind kind, Generation since) {
  const auto cluster = kind == Pointer::Kind::kCompressed ? std::optional(extent) : std::nullopt;
  std::optional<LiveBlock> block = try_look_up(tx, tx.live(), owner, incarnation, cluster);
  const auto is_it = [&] {
    return block && block->pointer.is_stored() && block->location.extent == extent;
  };
  if (is_it() || !is_versioned(owner.tree)) {
    return is_it() ? block : std::nullopt;
  }
  const Snapshot* snapshot = tx.snapshots().first_from(since);
  if (snapshot != nullptr && !cluster && block && block->pointer.is_stored() &&
      block->pointer.birth <= snapshot->generation()) {
    return std::nullopt;  // the snapshot has the live files' block there
  }
  for (block.reset(); snapshot != nullptr && !block;
       snapshot = tx.snapshots().first_from(snapshot->generation() + 1)) {
    block = try_look_up(tx, View::of(*snapshot), owner, incarnation, cluster);
  }
  return is_it() ? block : std::nullopt;
}

}  // namespace

LiveBlock look_up(const Transaction& tx, View view, const Owner& owner) {
  return try_look_up(tx, view, owner, Incarnation::kAsGiven).value_or(LiveBlock{owner});
}

std::optional<LiveBlock> find_listed(const Transaction& tx, const Summary::Entry& entry,
                                     Generation generation) {
  return entry.forwarded_birth != 0 ? find_at(tx, entry.owner, Incarnation::kAny, entry.extent,
                                              entry.kind(), entry.forwarded_birth)
                                    : find_at(tx, entry.owner, Incarnation::kAsGiven, entry.extent,
                                              entry.kind(), generation);
}

bool is_live(const Transaction& tx, const LiveBlock& block) {
  const std::optional<LiveBlock> now =
      find_at(tx, block.owner, Incarnation::kAsGiven, block.location.extent, block.pointer.kind,
              block.pointer.birth);
  return now && now->pointer == block.pointer;
}

bool is_shared(const Transaction& tx, const LiveBlock& block) {
  return tx.is_shared(block.pointer) && is_versioned(block.owner.tree);
}

// A cluster only ever loses blocks, so its oldest holder has them all.
Members members_in_any_version(const Transaction& tx, const LiveBlock& block) {
  if (!block.pointer.is_compressed() || block.members == members_of_cluster(block.packed->bytes)) {
    return block.members;
  }
  const std::optional<LiveBlock> held =
      try_look_up(tx, View::of(*tx.snapshots().first_from(block.pointer.birth)), block.owner,
                  Incarnation::kAsGiven, block.location.extent);
  return held && held->pointer == block.pointer ? held->members | block.members : block.members;
}

void add_clean_ancestors(const Transaction& tx, const LiveBlock& block,
                         std::set<Sector>& ancestors) {
  const Owner& owner = block.owner;
  if (is_shared(tx, block)) {
    for (const BlockIndex index : ForwardReader(tx).way_to(BlockName::of(block.pointer))) {
      add_clean_nodes(tx, {.tree = TreeKind::kForwards, .index = index}, 0, ancestors);
    }
    return;
  }
  add_clean_nodes(tx, owner, owner.level + 1, ancestors);
  if (owner.belongs_to_inode()) {
    const Owner holder{.tree = TreeKind::kInodeTable,
                       .index = {owner.inode.value / kInodesPerBlock}};
    add_clean_nodes(tx, holder, 0, ancestors);
  }
}

}  // namespace tracklfs::lfs
