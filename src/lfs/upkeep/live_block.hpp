// Following a summary's word on a block back to the pointer that decides.
#pragma once

#include <set>

#include "lfs/format/summary.hpp"
#include "lfs/store/transaction.hpp"

namespace tracklfs::lfs {

// Or a cluster, whose owner is any of its blocks.
struct LiveBlock {
  Owner owner;
  Pointer pointer{};
  Location location;
  Content content = Content::kMetadata;
  BlockRef contents;    // null until it has been read, and if it is damaged
  bool twinned = true;  // of metadata
  PackedRef packed;     // in place of `contents`, if the pointer is packed
  Members members;      // of a cluster, in the version in which it was found

  // Only data can be packed. Anything else is damage, which stays where it is for fsck.lfs.
  bool is_read() const { return contents || (packed && content == Content::kData); }
};

// What `owner` names now, without reading the block itself. The pointer is a hole if there is no
// such place, or if the way to it is damaged.
LiveBlock look_up(const Transaction& tx, View view, const Owner& owner);

// The block that a summary written in `generation` lists, if the live files or a snapshot hold it.
std::optional<LiveBlock> find_listed(const Transaction& tx, const Summary::Entry& entry,
                                     Generation generation);

// Whether the live files or a snapshot still hold the block, and at that place.
bool is_live(const Transaction& tx, const LiveBlock& block);

// Whether it can move only by a forward.
bool is_shared(const Transaction& tx, const LiveBlock& block);

// Of a shared cluster that has been read: the blocks that lead to it in any version of its file.
Members members_in_any_version(const Transaction& tx, const LiveBlock& block);

// Adds the stored nodes that moving the block would make dirty.
void add_clean_ancestors(const Transaction& tx, const LiveBlock& block,
                         std::set<Sector>& ancestors);

}  // namespace tracklfs::lfs
