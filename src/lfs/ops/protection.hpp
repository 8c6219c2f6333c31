// What immutable and append-only files refuse, with EPERM. On FUSE the kernel checks none of it.
//
// Replay must not check either: a write may reach the journal after the flag that came later.
#pragma once

#include "lfs/format/inode.hpp"
#include "lfs/format/records.hpp"
#include "lfs/store/transaction.hpp"

namespace tracklfs::lfs {

// Call these before the change is made.
void require_flags_allow(const Transaction& tx, uint64_t hash_seed, const Operation& operation);
void require_flags_allow_write(const Inode& file, uint64_t offset);

}  // namespace tracklfs::lfs
