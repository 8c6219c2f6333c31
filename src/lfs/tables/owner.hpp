// From what a summary says of a block, its owner, to the tree that decides whether it is live.
#pragma once

#include "lfs/store/tree.hpp"

namespace tracklfs::lfs {

// These find nothing if there is no such tree, or if its inode has gone.
std::optional<Root> find_root(const Transaction& tx, View view, const Owner& owner);
// In the live version. It makes the block that holds the root dirty.
std::optional<MutableRoot> edit_root(Transaction& tx, const Owner& owner);

// What the owner's place holds; a hole if there is no such place.
Pointer find_pointer(const Transaction& tx, View view, const Owner& owner);
// The same, but `sought` if that is a cluster which the version holds through any of its blocks.
Pointer find_pointer(const Transaction& tx, View view, const Owner& owner, const Pointer& sought);

}  // namespace tracklfs::lfs
