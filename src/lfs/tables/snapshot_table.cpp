#include "lfs/tables/snapshot_table.hpp"

#include "lfs/store/tree.hpp"
#include "lfs/tables/deferred_frees.hpp"

namespace tracklfs::lfs {
namespace {

constexpr uint64_t kSnapshotTableBlocks = divide_up(kMaxSnapshots, kSnapshotsPerBlock);

uint64_t blocks_in(const Transaction& tx, const WideRoot& root) {
  const BlockCounts counts = TreeReader(tx, root).counts();
  return counts.blocks + counts.index_nodes;
}

// The metadata that snapshots have no part in.
uint64_t unversioned_blocks(const Transaction& tx) {
  uint64_t blocks = 0;
  for (const TreeKind kind : kUnversionedTrees) {
    blocks += blocks_in(tx, *tx.state().root_of(kind));
  }
  return blocks;
}

bool is_sane(const SnapshotRecord& record, Generation now) {
  using State = SnapshotRecord::State;
  return record.state <= State::kSuperseded && record.generation > 0 && record.generation < now &&
         record.number <= kMaxSnapshotNumber &&
         (!record.has_files() || (record.number == 0) == (record.state == State::kReceiveBase));
}

}  // namespace

bool load_snapshots(Irreversible& tx) {
  bool whole = true;
  std::vector<Snapshot> found;
  Miss missing;  // so that they are read together
  for (BlockIndex index; index.value < kSnapshotTableBlocks; ++index) {
    try {
      const Block* block = TreeReader(tx, tx.state().snapshot_table).read(index);
      for (size_t slot = 0; block != nullptr && slot < kSnapshotsPerBlock; ++slot) {
        const SnapshotRecord& record = view_as<SnapshotBlock>(*block)[slot];
        if (record.state != SnapshotRecord::State::kFree) {
          found.push_back({index.value * kSnapshotsPerBlock + slot, record});
        }
      }
    } catch (const Miss& miss) {
      if (missing.blocks.empty() || missing.blocks.back() != miss.blocks.front()) {
        missing.blocks.push_back(miss.blocks.front());
      }
    } catch (const Error&) {
      whole = false;
    }
  }
  if (!missing.blocks.empty()) {
    throw Miss(std::move(missing));
  }
  SnapshotSet& snapshots = tx.edit_snapshots() = {};
  for (const Snapshot& snapshot : found) {
    const bool taken = snapshot.slot < kMaxSnapshots && is_sane(snapshot.record, tx.generation()) &&
                       snapshots.put(snapshot, {snapshot.record.created_seconds});
    whole = whole && taken;
  }
  return whole;
}

void write_snapshot(Transaction& tx, const Snapshot& snapshot) {
  TreeWriter table(tx, tx.state().snapshot_table);
  const BlockIndex index{snapshot.slot / kSnapshotsPerBlock};
  Block& block = table.edit(index);
  tx.change(edit_as<SnapshotBlock>(block)[snapshot.slot % kSnapshotsPerBlock]) = snapshot.record;
  if (all_zero(block)) {
    table.erase(index);
  }
}

void publish_snapshot(Irreversible& tx, const Snapshot& snapshot, Timestamp now) {
  tx.keep();
  invariant(tx.edit_snapshots().put(snapshot, now),
            "a snapshot's generation and number are its own");
}

void capture_files(const Transaction& tx, SnapshotRecord& record) {
  const Totals& totals = tx.totals();
  record.generation = tx.generation();
  record.data_blocks = totals.data_blocks;
  record.saved_bytes = tx.state().saved_bytes;
  record.metadata_blocks = totals.metadata_blocks - unversioned_blocks(tx);
  record.inodes = totals.inodes;
  record.orphans = totals.orphans;
  record.inode_table = tx.state().inode_table;
  record.inode_bitmap = tx.state().inode_bitmap;
  record.orphans_bitmap = tx.state().orphans;
}

void restore_files(Transaction& tx, const SnapshotRecord& record) {
  CheckpointRecord& state = tx.state();
  DeferredFrees(tx).abandon(tx.live(), record.generation);
  tx.change(state.inode_table) = record.inode_table;
  tx.change(state.inode_bitmap) = record.inode_bitmap;
  tx.change(state.orphans) = record.orphans_bitmap;
  tx.change(state.saved_bytes) = record.saved_bytes;
  Totals& totals = tx.edit_totals();
  totals.data_blocks = record.data_blocks;
  totals.metadata_blocks = record.metadata_blocks + unversioned_blocks(tx);
  totals.inodes = record.inodes;
  totals.orphans = record.orphans;
}

uint64_t sharing_table_blocks(const Transaction& tx) {
  return blocks_in(tx, tx.state().forwards) + blocks_in(tx, tx.state().run_lists);
}

}  // namespace tracklfs::lfs
