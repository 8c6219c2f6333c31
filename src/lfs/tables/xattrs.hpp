// An inode's extended attributes: one list, in a tree of its own. For use inside a transaction.
#pragma once

#include "lfs/format/inode.hpp"
#include "lfs/store/store.hpp"
#include "lfs/types.hpp"

namespace lfs {

std::vector<Xattr> read_xattrs(Store& store, const Inode& inode);
void write_xattrs(Store& store, Inode& inode, const std::vector<Xattr>& xattrs);
void edit_xattrs(Store& store, Inode& inode, const std::vector<XattrEdit>& edits);

}  // namespace lfs
