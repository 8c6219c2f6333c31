// The one rule for freeing a block of a file. A block lives from its birth until the generation in
// which the live files let go of it, and the snapshots in between hold it.
#pragma once

#include "lfs/format/snapshot.hpp"
#include "lfs/store/transaction.hpp"

namespace tracklfs::lfs {

// Puts blocks that died in `death` on the list of the newest snapshot that holds them, where they
// count as held. If there is none, it frees them.
void hold_or_free(Transaction& tx, const BlockRun& run, Generation death);

// Passes a few blocks of a deleted snapshot's list through that rule. False if the list is empty.
bool drain_held_list(Transaction& tx, const Snapshot& deleted);

// Freeing a block leaves its forward behind, so that it needs next to no room in the log. This
// drops a few of those.
bool has_stale_forwards(const Transaction& tx);
void drop_stale_forwards(Transaction& tx);

}  // namespace tracklfs::lfs
