#include "lfs/upkeep/snapshots.hpp"

#include "base/printable.hpp"
#include "base/quantity.hpp"
#include "base/random.hpp"
#include "lfs/features.hpp"
#include "lfs/tables/directory.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/tables/run_lists.hpp"
#include "lfs/tables/snapshot_table.hpp"

namespace tracklfs::lfs {
namespace {

using SnapshotState = SnapshotRecord::State;

SnapshotInfo info_of(const Snapshot& snapshot) {
  const SnapshotRecord& record = snapshot.record;
  return {.name = std::string(record.name_text()),
          .identity = record.identity,
          .created_seconds = record.created_seconds,
          .automatic = record.is_automatic(),
          .generation = record.generation,
          .data_blocks =
              divide_up(charge_of_blocks(record.data_blocks, record.saved_bytes), kBlockBytes),
          .root = in_snapshot(record.number, kRootInode)};
}

const Snapshot& require_snapshot(const Transaction& tx, std::string_view name) {
  const Snapshot* snapshot = tx.snapshots().named(name);
  if (snapshot == nullptr) {
    fail(ENOENT, "there is no snapshot called {}; lfsctl snapshot list shows them",
         printable(name));
  }
  return *snapshot;
}

void require_unused_name(const Transaction& tx, std::string_view name, uint64_t hash_seed) {
  if (tx.snapshots().named(name) != nullptr) {
    fail(EEXIST, "there is already a snapshot called {}", printable(name));
  }
  if (DirectoryReader(tx, InodeReader(tx, tx.live()).get(kRootInode), hash_seed)
          .find(kSnapshotsName)) {
    fail(EEXIST, "snapshots appear under {0}, but the volume has its own {0}; rename that first",
         kSnapshotsName);
  }
}

}  // namespace

void check_snapshot_name(std::string_view name) {
  if (name.empty() || name.size() > kMaxSnapshotNameBytes) {
    fail(EINVAL, "a snapshot's name must have 1 to {} bytes", kMaxSnapshotNameBytes);
  }
  if (name == "." || name == ".." || name.find('/') != std::string_view::npos ||
      printable(name) != name) {
    fail(EINVAL, "{} cannot name a snapshot: use printable text without slashes", printable(name));
  }
}

const Snapshot& require_receive(const Transaction& tx, Generation receive) {
  const Snapshot* base = tx.snapshots().receive_base();
  if (base == nullptr || base->generation() != receive) {
    fail(ESTALE, "the volume was remounted, which has undone the receive; send the stream again");
  }
  return *base;
}

std::vector<SnapshotInfo> Snapshots::list() {
  return parts_.store.transact([](const Transaction& tx) {
    std::vector<SnapshotInfo> all;
    for (const auto& [generation, snapshot] : tx.snapshots().kept()) {
      if (snapshot.record.state == SnapshotState::kKept) {
        all.push_back(info_of(snapshot));
      }
    }
    return all;
  });
}

Snapshot Snapshots::get(std::string_view name) {
  return parts_.store.transact([&](const Transaction& tx) { return require_snapshot(tx, name); });
}

SnapshotInfo Snapshots::find(std::string_view name) {
  return info_of(get(name));
}

// What was born by its predecessor would only pass to that one's list.
uint64_t Snapshots::exclusive_blocks(std::string_view name) {
  uint64_t bytes = 0;
  std::optional<BlockIndex> next;
  const auto add_next_block = [&](Irreversible& tx) {
    if (mutator_.is_writable()) {
      parts_.usage.apply_changes(tx);
    }
    const Snapshot& snapshot = require_snapshot(tx, name);
    const Snapshot* predecessor = tx.snapshots().last_before(snapshot.generation());
    const RunListBlock* list = read_run_list(tx, next.value_or(held_list_of(snapshot.slot)));
    if (list == nullptr) {
      return false;
    }
    for (const BlockRun& run : std::span(list->runs).first(list->count)) {
      bytes += predecessor == nullptr || run.birth > predecessor->generation() ? run.charge() : 0;
    }
    next = {list->older};
    return list->older != 0 && bytes / kBlockBytes <= tx.totals().capacity_blocks;
  };
  // Only damage could make a list longer than the table.
  for (uint64_t left = parts_.store.transact(sharing_table_blocks) + 1;
       left > 0 && parts_.store.transact(add_next_block); --left) {
  }
  return divide_up(bytes, kBlockBytes);
}

// Checks all that could refuse the snapshot, and sets its space aside.
Snapshot Snapshots::claim_place(const NewSnapshot& wanted, SnapshotState state) {
  const auto lacks_place = [this](const Transaction& tx) {
    return parts_.space.lacking_for_snapshot(tx) > 0 || !tx.snapshots().free_slot();
  };
  if (mutator_.is_writable() && parts_.store.transact(lacks_place)) {
    mutator_.free_everything();
    mutator_.compress_dirty_data();
  }
  Snapshot snapshot;
  const auto check = [&](Transaction& tx) {
    require_unused_name(tx, wanted.name, parts_.super.hash_seed);
    const std::optional<size_t> slot = tx.snapshots().free_slot();
    if (!slot) {
      fail(EMLINK, "a volume can have {} snapshots; delete some", kMaxSnapshots);
    }
    if (const uint64_t lacking = parts_.space.lacking_for_snapshot(tx); lacking > 0) {
      fail(ENOSPC, "a snapshot needs {} more free space; delete files or snapshots",
           format_size(lacking * kBlockBytes));
    }
    snapshot.slot = *slot;
  };
  mutator_.run(Mutator::Admission::kSnapshot, check, [&](Irreversible& tx) {
    if (le16& last = tx.state().snapshots.last_number; state == SnapshotState::kKept) {
      snapshot.record.number = last = tx.snapshots().free_number_after(last);
    }
    tx.edit_snapshots().expect_one(true);
  });
  SnapshotRecord& record = snapshot.record;
  record.state = state;
  record.flags = wanted.automatic ? SnapshotRecord::kAutomatic : 0;
  record.identity = wanted.identity.value_or(random_uuid(entropy));
  record.created_seconds = wanted.created_seconds.value_or(parts_.clock.calendar().seconds);
  std::ranges::copy(wanted.name, record.name.begin());
  return snapshot;
}

Snapshot Snapshots::begin_taking(const NewSnapshot& wanted, SnapshotState state) {
  Snapshot snapshot = claim_place(wanted, state);
  enable_feature(parts_, kFeatureSnapshots);
  checkpointer_.begin_snapshot(snapshot);
  return snapshot;
}

void Snapshots::await_checkpoint() {
  checkpointer_.wait();
  parts_.health.require_working(EIO);
}

SnapshotInfo Snapshots::create(const NewSnapshot& wanted) {
  SnapshotInfo snapshot = begin_create(wanted);
  await_checkpoint();
  return snapshot;
}

SnapshotInfo Snapshots::begin_create(const NewSnapshot& wanted) {
  check_snapshot_name(wanted.name);
  const std::lock_guard lock(changing_);
  require_no_receive();
  return info_of(begin_taking(wanted, SnapshotState::kKept));
}

void Snapshots::mark_deleted(Snapshot snapshot) {
  snapshot.record.state = SnapshotState::kDeleted;
  mutator_.run(
      Mutator::Admission::kSnapshot, [&](Transaction& tx) { write_snapshot(tx, snapshot); },
      [&](Irreversible& tx) { publish_snapshot(tx, snapshot, parts_.clock.calendar()); });
}

void Snapshots::remove(std::string_view name) {
  const std::lock_guard lock(changing_);
  mark_deleted(get(name));
  checkpointer_.run(CheckpointReason::kSnapshot);
}

// The target's list is dropped whole. So the snapshot moves to another slot, with an empty one.
void Snapshots::return_to(const Snapshot& target, bool keep) {
  if (!mutator_.is_writable()) {
    fail(EROFS);
  }
  for (const SnapshotInfo& later : list()) {
    if (later.generation > target.generation()) {
      mark_deleted(get(later.name));
    }
  }
  checkpointer_.run(CheckpointReason::kSnapshot);
  mutator_.free_everything();
  Snapshot superseded = target;
  superseded.record.state = SnapshotState::kSuperseded;
  std::optional<Snapshot> moved;
  const auto change = [&](Transaction& tx) {
    if (tx.totals().deferred_free_entries > 0 || !tx.snapshots().draining().empty()) {
      fail(EIO, "deleted blocks cannot be freed, which a rollback needs; run fsck.lfs -y");
    }
    restore_files(tx, target.record);
    write_snapshot(tx, superseded);
    if (keep) {
      const std::optional<size_t> slot = tx.snapshots().free_slot();
      if (!slot) {
        fail(EMLINK, "a rollback needs the place of one snapshot; delete one");
      }
      write_snapshot(tx, *(moved = {*slot, target.record}));
    }
  };
  mutator_.run(Mutator::Admission::kSnapshot, change, [&](Irreversible& tx) {
    publish_snapshot(tx, superseded);
    if (moved) {
      publish_snapshot(tx, *moved);
    }
  });
  checkpointer_.run(CheckpointReason::kSnapshot);
}

void Snapshots::roll_back(std::string_view name) {
  const std::lock_guard lock(changing_);
  require_no_receive();
  return_to(get(name), true);
}

std::optional<Snapshot> Snapshots::receive_base() {
  return parts_.store.transact([](const Transaction& tx) {
    const Snapshot* base = tx.snapshots().receive_base();
    return base != nullptr ? std::optional(*base) : std::nullopt;
  });
}

void Snapshots::require_no_receive() {
  if (receive_base()) {
    fail(EBUSY, "the volume is receiving a snapshot; try again when that is done");
  }
}

Generation Snapshots::begin_receive() {
  const std::lock_guard lock(changing_);
  require_no_receive();
  const Snapshot base = begin_taking({}, SnapshotState::kReceiveBase);
  await_checkpoint();
  return base.generation();
}

// No commit may follow until the base is gone from the disk too, or a crash would take it back.
SnapshotInfo Snapshots::finish_receive(Generation receive, const NewSnapshot& wanted) {
  check_snapshot_name(wanted.name);
  const std::lock_guard lock(changing_);
  const Snapshot base =
      parts_.store.transact([&](const Transaction& tx) { return require_receive(tx, receive); });
  const Snapshot snapshot = begin_taking(wanted, SnapshotState::kKept);
  await_checkpoint();
  const Mutator::Pause pause(mutator_);
  mark_deleted(base);
  checkpointer_.run(CheckpointReason::kSnapshot);
  return info_of(snapshot);
}

void Snapshots::abandon_receive(std::optional<Generation> receive) {
  const std::lock_guard lock(changing_);
  if (const std::optional<Snapshot> base = receive_base();
      base && (!receive || base->generation() == *receive)) {
    const Mutator::Pause pause(mutator_);
    return_to(*base, false);
  }
}

}  // namespace tracklfs::lfs
