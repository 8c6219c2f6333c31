// An inode's extended attributes: one list, in a tree of its own.
#pragma once

#include "lfs/format/inode.hpp"
#include "lfs/store/transaction.hpp"
#include "lfs/types.hpp"

namespace tracklfs::lfs {

std::vector<Xattr> read_xattrs(const Transaction& tx, const Inode& inode);
void write_xattrs(Transaction& tx, Inode& inode, const std::vector<Xattr>& xattrs);
void edit_xattrs(Transaction& tx, Inode& inode, const std::vector<XattrEdit>& edits);

}  // namespace tracklfs::lfs
