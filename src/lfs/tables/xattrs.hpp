// An inode's extended attributes: one list, packed into the inode or in a tree of its own.
#pragma once

#include "lfs/format/inode.hpp"
#include "lfs/store/transaction.hpp"
#include "lfs/types.hpp"

namespace tracklfs::lfs {

std::vector<Xattr> read_xattrs(const Transaction& tx, const Inode& inode);
// `features` are the volume's incompatible ones, which say whether the list may be packed.
void write_xattrs(Transaction& tx, Inode& inode, const std::vector<Xattr>& xattrs,
                  uint64_t features);
void edit_xattrs(Transaction& tx, Inode& inode, const std::vector<XattrEdit>& edits,
                 uint64_t features);
void clear_xattrs(Transaction& tx, Inode& inode);

// Whether `edits` only remove attributes of a packed list, or give them values that are no longer.
// Such a value may still pack worse, and so drive the list out of its inode.
bool only_repack_xattrs(const Inode& inode, const std::vector<XattrEdit>& edits);

}  // namespace tracklfs::lfs
