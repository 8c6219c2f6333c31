#include "lfs/upkeep/single_finder.hpp"

#include <algorithm>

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
    while (blocks_left_ > 0) {
      const std::optional<View> view = current_view(tx);
      finished_ = !view;
      if (finished_ || !search_tree(tx, *view)) {
        return;
      }
      go_to_next_tree(tx, *view);
      blocks_left_ -= blocks_left_ > 0 ? 1 : 0;
    }
  });
  std::vector<LiveBlock> blocks;
  for (auto& [place, block] : std::exchange(found_, {})) {
    blocks.push_back(std::move(block));
  }
  return blocks;
}

std::optional<View> SingleFinder::current_view(const Transaction& tx) {
  if (snapshot_ == 0) {
    // A receive that is abandoned brings back blocks that neither kind of search has seen.
    may_have_missed_ |= tx.snapshots().receive_base() != nullptr;
    return tx.live();
  }
  const Snapshot* snapshot = tx.snapshots().first_from(snapshot_);
  if (snapshot == nullptr) {
    return std::nullopt;
  }
  if (snapshot->generation() != snapshot_) {
    start_on(snapshot->generation());
  }
  return View::of(*snapshot);
}

void SingleFinder::start_on(Generation snapshot) {
  snapshot_ = snapshot;
  tree_ = {TreeKind::kInodeTable};
  resume_at_ = {};
}

// Then it and all below it belong to the previous snapshot too.
bool SingleFinder::was_searched(const Pointer& pointer) const {
  return searched_through_ > 0 && pointer.is_stored() && pointer.birth <= searched_through_;
}

bool SingleFinder::search_tree(const Transaction& tx, View view) {
  if (snapshot_ != 0 && std::ranges::count(kUnversionedTrees, tree_.tree) > 0) {
    return true;
  }
  try {
    if (tree_.belongs_to_inode()) {
      const Inode* inode = InodeReader(tx, view).find(tree_.inode);
      tree_.incarnation = inode != nullptr ? inode->incarnation.value() : 0;
    }
    const std::optional<Root> root = find_root(tx, view, tree_);
    return !root || search(tx, root->entries(), root->content, tree_);
  } catch (const Error&) {
    may_have_missed_ = true;  // the store has reported it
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
    if (end <= resume_at_ || was_searched(pointer) ||
        !(pointer.is_stored() || pointer.is_dirty())) {
      continue;
    }
    if (blocks_left_ == 0) {
      return false;
    }
    const Location location = tx.locate(pointer);
    if (pointer.is_stored() && location == Location{}) {
      continue;  // fsck.lfs has given it up
    }
    if (pointer.is_stored() && !parts_.usage.segment_at(tx, location.start()).is_original()) {
      found_[location.start()] = {owner, pointer, location};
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

// It passes over the parts of the inode table that have been searched.
std::optional<InodeNumber> SingleFinder::next_inode(const Transaction& tx, View view,
                                                    InodeNumber from) const {
  const BitmapReader in_use(tx, view.inode_bitmap);
  const TreeReader table(tx, view.inode_table);
  std::optional<InodeNumber> next = in_use.next_member(from);
  for (unsigned above = kMaxLevel + 1; next && above > 0;) {
    const BlockIndex block{next->value / kInodesPerBlock};
    if (was_searched(table.find(block, --above))) {
      next = in_use.next_member({round_up(block.value + 1, blocks_under(above)) * kInodesPerBlock});
      above = kMaxLevel + 1;
    }
  }
  return next;
}

// The checkpoint's own trees come first, and then the two of each inode.
void SingleFinder::go_to_next_tree(const Transaction& tx, View view) {
  static constexpr auto kHighestKind = TreeKind{15};  // that a summary can name
  if (tree_.tree == TreeKind::kContents) {
    tree_.tree = TreeKind::kXattrs;
  } else if (!tree_.belongs_to_inode() && tree_.tree != kHighestKind) {
    tree_.tree = static_cast<TreeKind>(static_cast<uint8_t>(tree_.tree) + 1);
  } else {
    std::optional<InodeNumber> next;
    try {
      next = next_inode(tx, view, tree_.inode + 1);
    } catch (const Error&) {
      may_have_missed_ = true;
    }
    inodes_searched_ += tree_.belongs_to_inode() && snapshot_ == 0 ? 1 : 0;
    if (next) {
      tree_ = {TreeKind::kContents, *next};
    } else {
      searched_through_ = snapshot_;
      start_on(snapshot_ + 1);
    }
  }
  resume_at_ = {};
}

void SingleFinder::declare_complete() {
  parts_.store.transact([&](Irreversible& tx) {
    const bool complete =
        !may_have_missed_ && parts_.log.singles_written() == singles_written_before_;
    tx.state().all_twinned = complete ? 1 : 0;
  });
}

}  // namespace tracklfs::lfs
