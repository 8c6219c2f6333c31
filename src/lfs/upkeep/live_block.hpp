// Following a summary's word on a block back to the pointer that decides.
#pragma once

#include <set>

#include "lfs/store/transaction.hpp"

namespace tracklfs::lfs {

struct LiveBlock {
  Owner owner;
  Pointer pointer{};
  Location location;
  Content content = Content::kMetadata;
  BlockRef contents;  // null until it has been read, and if it is damaged
};

// What `owner` names now, without reading the block itself. The pointer is a hole if there is no
// such place, or if the way to it is damaged.
LiveBlock look_up(const Transaction& tx, View view, const Owner& owner);

// Whether the block is still the one that its owner names.
bool is_live(const Transaction& tx, const LiveBlock& block);

// Adds the stored nodes that moving the block would make dirty.
void add_clean_ancestors(const Transaction& tx, const Owner& owner, std::set<Sector>& ancestors);

}  // namespace tracklfs::lfs
