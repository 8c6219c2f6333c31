#pragma once

#include "lfs/format/records.hpp"
#include "lfs/store/transaction.hpp"

namespace tracklfs::lfs {

// A punch or truncation zeroes part of the block at each of its edges. Replay may hold an older
// version of such a block, or a damaged one, so this record of the present versions goes first.
// None if `record` has no such edge. Call it before applying `record`.
std::optional<Record> edge_blocks_of(const Transaction& tx, const Record& record);

}  // namespace tracklfs::lfs
