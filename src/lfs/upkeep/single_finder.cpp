#include "lfs/upkeep/single_finder.hpp"

#include "lfs/store/twinning.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/tables/owner.hpp"

namespace tracklfs::lfs {

SingleFinder::SingleFinder(Parts& parts)
    : parts_(parts),
      singles_written_before_(
          parts.store.transact([&](const Transaction&) { return parts.log.singles_written(); })) {}

// A miss resumes where the search had got to.
std::vector<LiveBlock> SingleFinder::next() {
  static constexpr uint64_t kBlocksAtOnce = 64;
  blocks_left_ = kBlocksAtOnce;
  parts_.store.transact([&](Irreversible& tx) {
    parts_.usage.apply_changes(tx);
    while (!finished_ && blocks_left_ > 0 && search_tree(tx)) {
      go_to_next_tree(tx);
      blocks_left_ -= blocks_left_ > 0 ? 1 : 0;
    }
  });
  std::vector<LiveBlock> blocks;
  for (auto& [owner, block] : std::exchange(found_, {})) {
    blocks.push_back(std::move(block));
  }
  return blocks;
}

bool SingleFinder::search_tree(const Transaction& tx) {
  try {
    if (tree_.belongs_to_inode()) {
      const Inode* inode = InodeReader(tx).find(tree_.inode);
      tree_.incarnation = inode != nullptr ? inode->incarnation.value() : 0;
    }
    const std::optional<Root> root = find_root(tx, tx.live(), tree_);
    return !root || search(tx, root->entries(), root->content, tree_);
  } catch (const Error&) {
    met_damage_ = true;  // the store has reported it
    return true;
  }
}

bool SingleFinder::search(const Transaction& tx, Entries entries, Content leaves,
                          const Owner& parent) {
  for (size_t slot = 0; is_twinned(leaves, entries.level) && slot < entries.size(); ++slot) {
    const Pointer& pointer = entries.pointer(slot);
    Owner owner = parent;
    owner.level = entries.level;
    owner.index += slot * entries.blocks_each();
    const BlockIndex end = owner.index + entries.blocks_each();
    if (end <= resume_at_ || !(pointer.is_stored() || pointer.is_dirty())) {
      continue;
    }
    if (blocks_left_ == 0) {
      return false;
    }
    if (const Location location = tx.locate(pointer);
        pointer.is_stored() && !parts_.usage.segment_at(tx, location.start()).is_original()) {
      found_[owner] = {owner, pointer, location};
    }
    if (entries.level == 0 || !is_twinned(leaves, entries.level - 1)) {
      --blocks_left_;
    } else if (!search(tx, {tx.read(pointer), entries.level - 1}, leaves, owner)) {
      return false;
    }
    resume_at_ = end;
  }
  return true;
}

// The checkpoint's own trees come first, and then the two of each inode.
void SingleFinder::go_to_next_tree(const Transaction& tx) {
  static constexpr auto kHighestKind = TreeKind{15};  // that a summary can name
  if (tree_.tree == TreeKind::kContents) {
    tree_.tree = TreeKind::kXattrs;
  } else if (!tree_.belongs_to_inode() && tree_.tree != kHighestKind) {
    tree_.tree = static_cast<TreeKind>(static_cast<uint8_t>(tree_.tree) + 1);
  } else {
    std::optional<InodeNumber> next;
    try {
      next = BitmapReader(tx, tx.live().inode_bitmap).next_member(tree_.inode + 1);
    } catch (const Error&) {
      met_damage_ = true;
    }
    finished_ = !next;
    inodes_searched_ += tree_.belongs_to_inode() ? 1 : 0;
    tree_ = {TreeKind::kContents, next.value_or(InodeNumber{})};
  }
  resume_at_ = {};
}

void SingleFinder::declare_complete() {
  parts_.store.transact([&](Irreversible& tx) {
    const bool complete = !met_damage_ && parts_.log.singles_written() == singles_written_before_;
    tx.state().all_twinned = complete ? 1 : 0;
  });
}

}  // namespace tracklfs::lfs
