#include "lfs/sync/checkpointer.hpp"

#include <algorithm>

#include "lfs/format/checksum.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/log/checksums.hpp"
#include "lfs/tables/snapshot_table.hpp"

namespace tracklfs::lfs {
namespace {

// Operations can make a freeze miss again and again. After this many tries they have to wait.
constexpr unsigned kPoliteTries = 4;

}  // namespace

void Checkpointer::run(CheckpointReason reason) {
  const uint64_t begun_before = begun_;
  const std::lock_guard lock(running_);
  finish();
  if (begun_ == begun_before || reason == CheckpointReason::kClose) {
    run_stage(reason);
    finish();
  }
  parts_.health.require_working(EIO);
}

void Checkpointer::begin_snapshot(Snapshot& snapshot) {
  const std::lock_guard lock(running_);
  finish();
  snapshot_to_take_ = &snapshot;
  run_stage(CheckpointReason::kSnapshot);
  snapshot_to_take_ = nullptr;
  parts_.health.require_working(EIO);
}

void Checkpointer::limit_dirty_metadata(uint64_t limit) {
  if (parts_.store.transact(
          [](const Transaction& tx) { return tx.dirty().count(Content::kMetadata); }) > limit) {
    run(CheckpointReason::kMemory);
  }
}

void Checkpointer::wait() {
  const std::lock_guard lock(running_);
  finish();
}

void Checkpointer::advance() {
  const std::lock_guard lock(running_);
  run_stage();
  parts_.health.require_working(EIO);
}

void Checkpointer::open_gate() {
  gate_closed_ = false;
  gate_closed_.notify_all();
}

void Checkpointer::finish() {
  while (is_under_way()) {
    run_stage();
  }
}

void Checkpointer::run_stage(CheckpointReason reason) {
  try {
    switch (stage_.load()) {
      case Stage::kFreeze:
        begin(reason);
        stage_ = Stage::kPartials;
        break;
      case Stage::kPartials:
        parts_.writer.make_durable(frozen_->last_partial);
        stage_ = Stage::kFirstSlot;
        break;
      // Both slots, not one in turn: else damage to the newer would silently drop commits.
      case Stage::kFirstSlot:
        write_slot(kCheckpointSectors[0]);
        stage_ = Stage::kSecondSlot;
        break;
      case Stage::kSecondSlot:
        write_slot(kCheckpointSectors[1]);
        stage_ = Stage::kRelease;
        break;
      case Stage::kRelease:
        release();
        stage_ = Stage::kFreeze;
        break;
    }
  } catch (const std::exception& error) {
    parts_.health.fail(error.what());
    stage_ = Stage::kFreeze;
    open_gate();
  }
}

void Checkpointer::begin(CheckpointReason reason) {
  parts_.health.require_working(EIO);
  ++begun_;
  ++counts_[static_cast<size_t>(reason)];
  // zstd's highest levels would take a minute over what a replay may leave.
  const Packer::Flush flush(parts_.packer, reason == CheckpointReason::kMount
                                               ? Packer::Scope::all_in_haste()
                                               : Packer::Scope::all());
  checksum_dirty_data(parts_.store);
  parts_.store.transact([&](Irreversible& tx) { parts_.placer.place_all_data(tx); });
  checksum_dirty_metadata(parts_.store);
  flush.catch_up();
  unsigned tries = 0;
  parts_.store.transact([&](Irreversible& tx) {
    parts_.health.run_or_fail([&] {
      gate_closed_ = ++tries > kPoliteTries;
      frozen_ = freeze(tx, reason == CheckpointReason::kClose);
    });
  });
  open_gate();
}

void Checkpointer::write_slot(Sector slot) {
  const ArmScheduler::Turn turn = parts_.arm.background_turn({slot, kSectorsPerBlock});
  parts_.health.require_working(EIO);
  const TimePoint began = parts_.clock.now();
  write_fixed_block(parts_.device, slot, bytes_of(frozen_->record));
  parts_.meter.time_record(began, parts_.clock.now());
}

void Checkpointer::release() {
  const CheckpointRecord& record = frozen_->record;
  parts_.stream.checkpoint_completed(record);
  parts_.store.wait_for_readers(record.generation);
  parts_.store.transact([&](Irreversible& tx) {
    parts_.usage.checkpoint_completed(tx, record.generation);
    parts_.space.checkpoint_completed(tx, record.generation);
    parts_.unsynced.edit(tx).forget_all_through(frozen_->last_write);
  });
}

Checkpointer::Frozen Checkpointer::freeze(Irreversible& tx, bool clean) {
  const Log::Slot log_copy = parts_.placer.place_everything(tx, [&] {
    if (snapshot_to_take_ != nullptr) {
      capture_files(tx, snapshot_to_take_->record);
      write_snapshot(tx, *snapshot_to_take_);
    }
  });
  const uint64_t last_partial = parts_.log.close_partials(tx);
  parts_.meter.add(&CostTotals::metadata_bytes, kCheckpointSectors.size() * kBlockBytes);

  CheckpointRecord& state = tx.state();
  if (const journal::Journal* journal = parts_.stream.journal()) {
    const journal::JournalPosition position = journal->position();
    state.journal_nonce = position.nonce;
    state.journal_sequence = position.next_sequence;
    state.journal_checksum = position.previous_checksum;
  }
  state.last_record = parts_.stream.last_record();
  state.clean = clean ? 1 : 0;
  state.written_seconds = parts_.clock.calendar().seconds;
  state.damaged_blocks =
      static_cast<uint32_t>(std::min<uint64_t>(parts_.health.damaged_blocks(), UINT32_MAX));
  state.drive_errors = parts_.health.drive_errors().counts();
  const CostTotals cost = parts_.meter.totals();
  state.cost = static_cast<const TransferTotals&>(cost);
  state.busy = static_cast<const BusyTotals&>(cost);
  ++state.generation;
  if (snapshot_to_take_ != nullptr) {
    publish_snapshot(tx, *snapshot_to_take_, parts_.clock.calendar());
    tx.edit_snapshots().expect_one(false);
  }
  parts_.space.checkpoint_frozen(tx);

  const std::shared_ptr<Block> block = allocate_block();
  copy_bytes(*block, bytes_of(state));
  set_checksum(*block);
  parts_.log.fill(tx, log_copy, {TreeKind::kCheckpoint}, block, Content::kData, state.generation);
  return {view_as<CheckpointRecord>(*block), last_partial, parts_.unsynced.in(tx).last_write()};
}

}  // namespace tracklfs::lfs
