#include "lfs/upkeep/live_block.hpp"

#include "base/error.hpp"
#include "lfs/store/tree.hpp"
#include "lfs/tables/inode_table.hpp"

namespace lfs {
namespace {

bool belongs_to_inode(const Owner& owner) {
  return owner.tree == TreeKind::kContents || owner.tree == TreeKind::kXattrs;
}

std::optional<TreeReader> tree_of(Store& store, const Owner& owner) {
  if (!belongs_to_inode(owner)) {
    const WideRoot* root = store.state().root_of(owner.tree);
    return root != nullptr ? std::optional(TreeReader(store, *root)) : std::nullopt;
  }
  const Inode* inode = InodeTable(store).find(owner.inode);
  if (inode == nullptr || inode->generation != owner.generation) {
    return std::nullopt;
  }
  return owner.tree == TreeKind::kContents ? TreeReader(store, inode->contents)
                                           : TreeReader(store, inode->xattrs);
}

void add_clean_nodes(Store& store, const Owner& owner, unsigned lowest, std::set<Sector>& nodes) {
  const std::optional<TreeReader> tree = tree_of(store, owner);
  for (unsigned level = lowest; tree && level <= kMaxLevel; ++level) {
    const Pointer pointer = tree->find(owner.index, level);
    if (!pointer.is_stored() || !nodes.insert(pointer.sector()).second) {
      return;
    }
  }
}

}  // namespace

LiveBlock look_up(Store& store, const Owner& owner) {
  LiveBlock block{owner};
  try {
    if (const std::optional<TreeReader> tree = tree_of(store, owner)) {
      block.pointer = tree->find(owner.index, owner.level);
      if (owner.tree == TreeKind::kContents && owner.level == 0 &&
          InodeTable(store).get(owner.inode).is_file()) {
        block.content = Content::kData;
      }
    }
  } catch (const Error&) {
    block.pointer = {};  // the store has reported the damage
  }
  return block;
}

void add_clean_ancestors(Store& store, const Owner& owner, std::set<Sector>& ancestors) {
  add_clean_nodes(store, owner, owner.level + 1, ancestors);
  if (belongs_to_inode(owner)) {
    const Owner holder{.tree = TreeKind::kInodeTable,
                       .index = {owner.inode.value / kInodesPerBlock}};
    add_clean_nodes(store, holder, 0, ancestors);
  }
}

}  // namespace lfs
