#include "lfs/log/checksums.hpp"

#include "base/crc32c.hpp"
#include "lfs/format/inode.hpp"
#include "lfs/store/tree.hpp"

namespace tracklfs::lfs {
namespace {

using Loans = std::vector<DirtyBlocks::Loan>;

// Lends the dirty blocks under `entries` that have no dirty children. False if none is dirty.
bool lend_childless(Irreversible& tx, Entries entries, bool holds_inodes, Loans& loans) {
  bool any_dirty = false;
  for (size_t slot = 0, size = entries.size(); slot < size; ++slot) {
    const Pointer& pointer = entries.pointer(slot);
    if (!pointer.is_dirty()) {
      continue;
    }
    any_dirty = true;
    const Block& block = tx.read(pointer);
    bool is_parent = false;
    if (entries.level > 0) {
      is_parent = lend_childless(tx, {block, entries.level - 1}, holds_inodes, loans);
    } else if (holds_inodes) {
      for (const Inode& inode : view_as<std::array<Inode, kInodesPerBlock>>(block)) {
        is_parent |= lend_childless(tx, Root(inode.contents).entries(), false, loans);
        is_parent |= lend_childless(tx, Root(inode.xattrs).entries(), false, loans);
      }
    }
    if (!is_parent) {
      tx.edit_dirty().lend(pointer, loans);
    }
  }
  return any_dirty;
}

void checksum_and_return(Store& store, Loans& loans) {
  if (loans.empty()) {
    return;
  }
  for (DirtyBlocks::Loan& loan : loans) {
    loan.checksum = crc32c(*loan.block);
  }
  store.transact([&](Irreversible& tx) { tx.edit_dirty().take_back(loans); });
}

}  // namespace

void checksum_dirty_data(Store& store) {
  Loans loans;
  store.transact([&](Irreversible& tx) { tx.edit_dirty().lend_data(loans); });
  checksum_and_return(store, loans);
}

void checksum_dirty_metadata(Store& store) {
  Loans loans;
  store.transact([&](Irreversible& tx) {
    lend_childless(tx, Root(tx.live().inode_table).entries(), true, loans);
  });
  checksum_and_return(store, loans);
}

}  // namespace tracklfs::lfs
