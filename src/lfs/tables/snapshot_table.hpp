// The snapshot table on the disk, and keeping its copy in memory the same.
#pragma once

#include "lfs/store/transaction.hpp"

namespace tracklfs::lfs {

// Reads the whole table into memory. False if a part of it is damaged; the rest is taken in.
bool load_snapshots(Irreversible& tx);

// Changes the table alone. A free record clears its slot.
void write_snapshot(Transaction& tx, const Snapshot& snapshot);
// Changes the copy in memory alone, once the table's change is sure to stay.
void publish_snapshot(Irreversible& tx, const Snapshot& snapshot, Timestamp now = {});

// Gives `record` the live files, none of whose blocks may be dirty.
void capture_files(const Transaction& tx, SnapshotRecord& record);
// Makes the snapshot's files the live ones, and leaves what is newer to the deferred frees. No
// later snapshot may exist, and no free may be pending.
void restore_files(Transaction& tx, const SnapshotRecord& record);

// The blocks of the forwarding table and of the lists.
uint64_t sharing_table_blocks(const Transaction& tx);

}  // namespace tracklfs::lfs
