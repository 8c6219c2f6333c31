#include "lfs/ops/mutator.hpp"

#include "lfs/features.hpp"
#include "lfs/log/stall_detector.hpp"
#include "lfs/ops/protection.hpp"
#include "lfs/sync/edge_blocks.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/tables/operations.hpp"

namespace tracklfs::lfs {
namespace {

constexpr uint64_t kRenamingOverdraftBlocks = 64;
constexpr uint64_t kStepsFreedForAnOperation = 64;
constexpr unsigned kMaxPacingRounds = 16;

// What an operation falls back to when cleaning cannot meet its demand.
Mutator::Admission lowered(Mutator::Admission admission) {
  switch (admission) {
    case Mutator::Admission::kBulk:
      return Mutator::Admission::kOrdinary;
    case Mutator::Admission::kFreeing:
    case Mutator::Admission::kSnapshot:
      return Mutator::Admission::kLastResort;
    default:
      fail(ENOSPC, "cleaning cannot free a segment");
  }
}

bool has_data_to_compress(const Transaction& tx, const Parts& parts) {
  return parts.shape.has_compression() && tx.dirty().count(Content::kData) > 0;
}

// The file whose unsynced data an operation's record overtakes.
std::optional<InodeNumber> file_changed_by(const Operation& operation) {
  if (const auto* change = std::get_if<ChangeRecord>(&operation)) {
    return change->file.inode;
  }
  if (const auto* range = std::get_if<RangeRecord>(&operation)) {
    return range->file.inode;
  }
  if (const auto* flags = std::get_if<FlagsRecord>(&operation)) {
    return flags->file.inode;
  }
  if (const auto* compression = std::get_if<CompressionRecord>(&operation)) {
    return compression->file.inode;
  }
  return std::nullopt;
}

// A truncation frees reservations only if it does not grow the file, and replay lacks the unsynced
// writes that made the file long enough. This record goes first, and makes up for them.
std::optional<Record> size_needed_by(const Transaction& tx, const Record& record, Parts& parts) {
  const auto* change = std::get_if<ChangeRecord>(&record.operation);
  const uint64_t size = change != nullptr ? change->change.size.value_or(0) : 0;
  if (size == 0 || parts.unsynced.in(tx).blocks(change->file.inode) == 0 ||
      size > InodeReader(tx).get(change->file).size) {
    return std::nullopt;
  }
  return Record{record.time, DataRecord{change->file, size, record.time}};
}

// At most how many blocks of data replay writes: those zeroed in part, and one for inline bytes.
uint64_t blocks_written_by(const Operation& operation) {
  const auto splits = [](uint64_t offset) -> uint64_t { return offset % kBlockBytes == 0 ? 0 : 1; };
  if (const auto* change = std::get_if<ChangeRecord>(&operation)) {
    return splits(change->change.size.value_or(0));
  }
  if (const auto* range = std::get_if<RangeRecord>(&operation)) {
    const uint64_t edges = splits(range->offset) + splits(range->offset + range->length);
    return (range->zero ? edges : 0) + (range->reserve ? 1 : 0);
  }
  return 0;
}

}  // namespace

Mutator::Mutator(Parts& parts, Checkpointer& checkpointer, Syncer& syncer)
    : parts_(parts), checkpointer_(checkpointer), syncer_(syncer) {}

void Mutator::set_writable(bool writable) {
  parts_.store.transact([&](Irreversible&) { writable_ = writable; });
  // While the volume is read-only the duties sleep without a timeout, whatever is due.
  parts_.signals.write_back.ring();
  parts_.signals.commit.ring();
  parts_.signals.upkeep.ring();
}

void Mutator::run(Admission admission, const std::function<void(Transaction&)>& change,
                  const std::function<void(Irreversible&)>& finish,
                  std::function<bool(const Transaction&)> is_bulk) {
  Overload overload;
  StallDetector stall_detector;
  const Admission asked = admission;
  const bool adds = asked == Admission::kOrdinary || asked == Admission::kRepacking ||
                    asked == Admission::kBulk || asked == Admission::kReceiving;
  Patience patience{asked != Admission::kOptional, asked != Admission::kOptional};
  for (unsigned pacing_rounds = adds && reclaimer_ != nullptr ? kMaxPacingRounds : 0;;) {
    if (admission != Admission::kOptional) {
      checkpointer_.wait_at_gate();
    }
    try {
      overload = parts_.store.transact([&](Irreversible& tx) {
        require_writable(tx, asked);
        if (is_bulk && std::exchange(is_bulk, nullptr)(tx)) {
          admission = Admission::kBulk;
        }
        if (admission == Admission::kOptional && measure_load(tx, admission) != Overload{}) {
          throw NoRoom{};
        }
        const Charge charged{parts_.space.charged(tx), tx.state().data_bytes()};
        const int64_t headroom = parts_.space.headroom(tx);
        change(tx);
        require_logical_space(tx, asked, charged, patience);
        admit(tx, admission, pacing_rounds > 0, headroom);
        finish(tx);
        announce_change(tx);
        return admission == Admission::kOptional ? Overload{} : measure_load(tx, admission);
      });
      break;
    } catch (const LacksFeature& lack) {
      enable_feature(parts_, lack.feature);
    } catch (const AwaitsFrees&) {
      patience.for_frees = free_making_room(kStepsFreedForAnOperation);
    } catch (const AwaitsCompression&) {
      patience.for_compression = false;
      compress_dirty_data();
    } catch (const NoRoom& shortage) {
      if (admission == Admission::kOptional) {
        return;
      }
      const bool gained = reclaim_space(shortage.headroom);
      if (shortage.only_pacing) {
        pacing_rounds = gained ? pacing_rounds - 1 : 0;
      } else if ((!gained && admission == Admission::kBulk) ||
                 !stall_detector.is_progressing(parts_.store.transact(
                     [&](const Transaction& tx) { return parts_.space.status(tx); }))) {
        admission = lowered(admission);
        stall_detector = {};
      }
    }
  }
  try {
    throttle(overload);
  } catch (const Error& error) {
    parts_.health.fail(error.what());  // the operation has happened, so the next one reports this
  }
}

std::optional<InodeNumber> Mutator::apply(
    Admission admission, const std::function<Operation(const Transaction&)>& draw_up,
    const std::function<void(Irreversible&, const Operation&)>& finish) {
  Record record;
  std::optional<Record> size;
  std::optional<Record> edges;
  std::optional<InodeNumber> orphaned;
  const auto change = [&](Transaction& tx) {
    record = {parts_.clock.calendar(), draw_up(tx)};
    if (has_feature(tx, parts_, kFeatureFileFlags)) {
      require_flags_allow(tx, parts_.super.hash_seed, record.operation);
    }
    size = size_needed_by(tx, record, parts_);
    edges = edge_blocks_of(tx, record);
    orphaned = apply_record(tx, parts_.super, record, parts_.shape.incompatible_features);
    const bool packs = parts_.super.may_pack_xattrs() && sets_xattr(record.operation);
    if (const uint64_t feature =
            feature_needed_by(record.operation) | (packs ? kFeaturePackedXattrs : 0);
        !has_feature(tx, parts_, feature)) {
      throw LacksFeature{feature};
    }
  };
  run(admission, change, [&](Irreversible& tx) {
    if (size) {
      parts_.stream.append(tx, encode_record(*size));
    }
    if (edges) {
      parts_.stream.append(tx, encode_record(*edges));
    }
    parts_.stream.append(tx, encode_record(record));
    parts_.space.note_immediate(tx, blocks_written_by(record.operation));
    if (const std::optional<InodeNumber> file = file_changed_by(record.operation)) {
      parts_.unsynced.edit(tx).note_record(*file);
    }
    if (finish) {
      finish(tx, record.operation);
    }
  });
  return orphaned;
}

void Mutator::require_writable(const Transaction& tx, Admission admission) const {
  parts_.health.require_working(EROFS);
  if (!writable_) {
    fail(EROFS);
  }
  const bool is_hidden =
      tx.snapshots().receive_base() != nullptr && admission != Admission::kReceiving;
  if ((paused_ || is_hidden) && admission != Admission::kSnapshot) {
    fail(EROFS, "the volume is receiving a snapshot");
  }
}

void Mutator::require_logical_space(const Transaction& tx, Admission admission, Charge before,
                                    Patience patience) const {
  const Space& space = parts_.space;
  const uint64_t charged = space.charged(tx);
  if (charged <= before.blocks || admission == Admission::kSnapshot) {
    return;
  }
  uint64_t overdraft = admission == Admission::kRenaming ? kRenamingOverdraftBlocks : 0;
  if (admission == Admission::kFreeing) {
    // Zeroing a part of a packed block unpacks it.
    const bool unpacks =
        parts_.shape.has_compression() && tx.state().data_bytes() > before.data_bytes;
    if (tx.snapshots().kept().empty() && !unpacks) {
      return;
    }
    overdraft = space.overdraft_for_deletions(tx);
  } else if (admission == Admission::kRepacking) {
    overdraft = space.overdraft_for_deletions(tx) / 2;
  }
  // A user may still rename and delete while root is using its reserve.
  if (charged <=
      (overdraft > 0 ? space.logical_limit(tx) + overdraft : space.limit_for_caller(tx))) {
    return;
  }
  if (patience.for_compression && has_data_to_compress(tx, parts_)) {
    throw AwaitsCompression{};
  }
  if (patience.for_frees && tx.state().snapshots.held_blocks > 0) {
    throw AwaitsFrees{};
  }
  fail(ENOSPC);
}

void Mutator::admit(const Transaction& tx, Admission admission, bool paced,
                    int64_t headroom_before) {
  const Space& space = parts_.space;
  const Space::Watermarks watermarks = space.watermarks(tx);
  const bool bulk = admission == Admission::kBulk;
  int64_t floor = bulk ? watermarks.bulk_reserve : watermarks.reserve;
  if (admission == Admission::kLastResort) {
    floor = -static_cast<int64_t>(parts_.log.room_blocks());
  }
  const int64_t headroom = space.headroom(tx);
  if (headroom < floor ||
      (paced && space.reclaimable(tx) < (bulk ? watermarks.pace_bulk : watermarks.pace_ordinary))) {
    throw NoRoom{floor + std::max<int64_t>(headroom_before - headroom, 0), headroom >= floor};
  }
}

bool Mutator::reclaim_space(int64_t headroom) {
  if (SpaceReclaimer* reclaimer = reclaimer_) {
    return reclaimer->reclaim_space(headroom);
  }
  const auto measure = [&] {
    return parts_.store.transact([&](const Transaction& tx) { return parts_.space.headroom(tx); });
  };
  const int64_t before = measure();
  free_everything();
  checkpointer_.run(CheckpointReason::kFreeSpace);
  return measure() > before;
}

bool Mutator::free_making_room(uint64_t nodes) {
  const bool more = free_deferred(nodes);
  if (SpaceReclaimer* reclaimer = reclaimer_; reclaimer != nullptr && reaper_.lacks_room()) {
    reclaimer->reclaim_space(0);
  }
  return more;
}

void Mutator::free_everything() {
  while (free_making_room(UINT64_MAX)) {
  }
}

void Mutator::compress_dirty_data() {
  if (!parts_.store.transact([&](const Transaction& tx) {
        return is_writable() && has_data_to_compress(tx, parts_);
      })) {
    return;
  }
  parts_.writer.throttle(parts_.limits.unwritten_blocks);
  parts_.packer.place_everything();
  parts_.signals.write_back.ring();
}

// Wakes the background duties whose soft limits have been passed.
void Mutator::announce_change(Irreversible& tx) {
  const Limits& limits = parts_.limits;
  const DirtyBlocks& dirty = tx.dirty();
  const bool wants_cleaning = parts_.space.status(tx).wants_cleaning();
  parts_.space.note_change(tx);
  last_change_ = parts_.clock.now();
  const bool timer_started = syncer_.note_change();

  if (dirty.count(Content::kData) > limits.dirty_data_blocks.soft) {
    parts_.signals.write_back.ring();
    if (parts_.shape.has_compression()) {
      parts_.signals.compress.ring();
    }
  }
  if (has_data_to_compress(tx, parts_) && syncer_.note_data_to_compress()) {
    parts_.signals.upkeep.ring();
  }
  if (timer_started || parts_.unsynced.in(tx).memory_bytes() > limits.unsynced_bytes.soft ||
      parts_.stream.pending_bytes() > limits.pending_record_bytes.soft) {
    parts_.signals.commit.ring();
  }
  if (timer_started || wants_cleaning || parts_.space.replay_is_large(tx) ||
      dirty.count(Content::kMetadata) > limits.dirty_metadata_blocks.soft ||
      tx.usage_changes().size() > limits.usage_changes.soft || has_pending_frees(tx)) {
    parts_.signals.upkeep.ring();
  }
}

Mutator::Overload Mutator::measure_load(const Transaction& tx, Admission admission) const {
  const Limits& limits = parts_.limits;
  const DirtyBlocks& dirty = tx.dirty();
  // Heavy writers give way first, so that a light one seldom does their work.
  const bool bulk = admission == Admission::kBulk;
  const auto over = [&](uint64_t load, Limits::Pair limit) {
    return load > (bulk ? limit.hard : limit.hard + limit.hard / 4);
  };
  return {.dirty_data = over(dirty.count(Content::kData), limits.dirty_data_blocks),
          .unwritten = bulk && parts_.log.closed_blocks() > limits.unwritten_blocks,
          .dirty_metadata = over(dirty.count(Content::kMetadata), limits.dirty_metadata_blocks),
          .unsynced = over(parts_.unsynced.in(tx).memory_bytes(), limits.unsynced_bytes),
          .records = over(parts_.stream.pending_bytes(), limits.pending_record_bytes),
          .usage_changes = over(tx.usage_changes().size(), limits.usage_changes),
          .flushing = (bulk || admission == Admission::kReceiving) && parts_.packer.is_flushing()};
}

void Mutator::throttle(const Overload& overload) {
  if (overload.flushing) {
    parts_.packer.wait_for_flushes();
  }
  if (overload.unwritten || overload.dirty_data) {
    parts_.writer.throttle(parts_.limits.unwritten_blocks);
  }
  if (overload.dirty_data) {
    parts_.packer.pack();
    parts_.store.transact(
        [&](Irreversible& tx) { parts_.placer.place_all_data(tx, Placer::Unexamined::kLeave); });
    parts_.signals.write_back.ring();
  }
  if (overload.usage_changes) {
    parts_.store.transact([&](Irreversible& tx) { parts_.usage.apply_changes(tx); });
  }
  if (overload.dirty_metadata) {
    checkpointer_.run(CheckpointReason::kMemory);
  } else if (overload.unsynced) {
    syncer_.commit_all();
  } else if (overload.records) {
    syncer_.commit();
  }
}

}  // namespace tracklfs::lfs
