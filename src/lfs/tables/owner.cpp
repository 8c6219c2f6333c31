#include "lfs/tables/owner.hpp"

#include "lfs/tables/inode_table.hpp"

namespace tracklfs::lfs {

std::optional<Root> find_root(const Transaction& tx, View view, const Owner& owner) {
  if (owner.belongs_to_inode()) {
    const Inode* inode = InodeReader(tx, view).find(owner.inode);
    if (inode == nullptr || inode->incarnation != owner.incarnation) {
      return std::nullopt;
    }
    return owner.tree == TreeKind::kXattrs ? Root(inode->xattrs)
                                           : Root(inode->contents, content_of(*inode));
  }
  switch (owner.tree) {
    case TreeKind::kInodeTable:
      return view.inode_table;
    case TreeKind::kInodeBitmap:
      return view.inode_bitmap;
    case TreeKind::kOrphans:
      return view.orphans;
    default:
      const WideRoot* root = tx.state().root_of(owner.tree);
      return root != nullptr ? std::optional<Root>(*root) : std::nullopt;
  }
}

std::optional<MutableRoot> edit_root(Transaction& tx, const Owner& owner) {
  if (!find_root(tx, tx.live(), owner)) {
    return std::nullopt;
  }
  if (owner.belongs_to_inode()) {
    InodeTable(tx).edit(owner.inode);
  }
  // Now it lies in a dirty block or in the state, and both are the transaction's to change.
  const Root root = *find_root(tx, tx.live(), owner);
  return MutableRoot(const_cast<le8&>(root.level),
                     {const_cast<std::byte*>(root.bytes.data()), root.bytes.size()}, root.content);
}

Pointer find_pointer(const Transaction& tx, View view, const Owner& owner) {
  const std::optional<Root> root = find_root(tx, view, owner);
  return root ? TreeReader(tx, *root).find(owner.index, owner.level) : Pointer{};
}

Pointer find_pointer(const Transaction& tx, View view, const Owner& owner, const Pointer& sought) {
  const std::optional<Root> root =
      sought.is_compressed() ? find_root(tx, view, owner) : std::nullopt;
  return root && TreeReader(tx, *root).members(owner.index, sought).any()
             ? sought
             : find_pointer(tx, view, owner);
}

}  // namespace tracklfs::lfs
