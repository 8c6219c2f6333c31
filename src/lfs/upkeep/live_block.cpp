#include "lfs/upkeep/live_block.hpp"

#include "base/error.hpp"
#include "lfs/format/inode.hpp"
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

}  // namespace

LiveBlock look_up(const Transaction& tx, View view, const Owner& owner) {
  try {
    const std::optional<Root> root = find_root(tx, view, owner);
    if (!root) {
      return {owner};
    }
    const Pointer pointer = TreeReader(tx, *root).find(owner.index, owner.level);
    return {owner, pointer, tx.locate(pointer), root->content_at(owner.level)};
  } catch (const Error&) {
    return {owner};  // the store has reported the damage
  }
}

bool is_live(const Transaction& tx, const LiveBlock& block) {
  return look_up(tx, tx.live(), block.owner).pointer == block.pointer;
}

void add_clean_ancestors(const Transaction& tx, const Owner& owner, std::set<Sector>& ancestors) {
  add_clean_nodes(tx, owner, owner.level + 1, ancestors);
  if (owner.belongs_to_inode()) {
    const Owner holder{.tree = TreeKind::kInodeTable,
                       .index = {owner.inode.value / kInodesPerBlock}};
    add_clean_nodes(tx, holder, 0, ancestors);
  }
}

}  // namespace tracklfs::lfs
