// Following a summary's word on a block back to the pointer that decides. For use inside a
// transaction.
#pragma once

#include <set>

#include "lfs/store/store.hpp"

namespace lfs {

struct LiveBlock {
  Owner owner;
  Pointer pointer{};
  Content content = Content::kMetadata;
  BlockRef contents;  // null until it has been read, and if it is damaged
};

// What `owner` names now, without reading the block itself. The pointer is a hole if there is no
// such place, or if the way to it is damaged.
LiveBlock look_up(Store& store, const Owner& owner);

// Adds the stored nodes that moving the block would make dirty.
void add_clean_ancestors(Store& store, const Owner& owner, std::set<Sector>& ancestors);

}  // namespace lfs
