#include "lfs/sync/syncer.hpp"

#include <algorithm>

#include "lfs/tables/contents.hpp"
#include "lfs/tables/inode_table.hpp"

namespace tracklfs::lfs {
namespace {

// Up to here, writing data twice costs less than a seek and a second flush.
constexpr uint64_t kMaxImmediateBlocks = 192;
constexpr size_t kImmediatePerRecord = 16;
constexpr size_t kIndirectPerRecord = 2048;
constexpr unsigned kIndirectTries = 3;
constexpr Duration kJournalDeviceCheckpointInterval = std::chrono::seconds(30);
// Any sooner, and a log that grows slowly would be cut into small clusters.
constexpr Duration kLongestUncompressed = std::chrono::seconds(30);

bool start_timer(std::atomic<TimePoint>& started, const Clock& clock) {
  TimePoint stopped = TimePoint::max();
  return started.load() == stopped && started.compare_exchange_strong(stopped, clock.now());
}

}  // namespace

Syncer::Syncer(Parts& parts, Checkpointer& checkpointer)
    : parts_(parts),
      checkpointer_(checkpointer),
      max_immediate_blocks_(
          std::min(kMaxImmediateBlocks, parts.super.journal_sectors / kSectorsPerBlock / 16)) {}

void Syncer::sync_file(InodeNumber inode) {
  const uint64_t through = parts_.store.transact(
      [&](const Transaction& tx) { return parts_.unsynced.in(tx).last_write(); });
  if (record({inode}, through) && parts_.stream.pending_bytes() > 0) {
    parts_.arm.note_fsync();
  }
  commit();
}

void Syncer::sync_all() {
  commit_all();
  place_compressed();
}

void Syncer::commit_all() {
  changed_at_ = TimePoint::max();
  auto [files, through] = parts_.store.transact([&](const Transaction& tx) {
    return std::pair(parts_.unsynced.in(tx).files(), parts_.unsynced.in(tx).last_write());
  });
  try {
    record(std::move(files), through);
    commit();
  } catch (const Error&) {
    note_change();  // the error may pass, and the commit interval still holds
    parts_.signals.commit.ring();
    throw;
  }
}

void Syncer::record_data(InodeNumber inode) {
  record({inode}, parts_.store.transact(
                      [&](const Transaction& tx) { return parts_.unsynced.in(tx).last_write(); }));
}

void Syncer::commit() {
  const uint64_t last = parts_.stream.last_record();
  if (!parts_.stream.commit_through(last)) {
    checkpointer_.wait();
    if (!parts_.stream.commit_through(last)) {
      checkpointer_.run(CheckpointReason::kJournal);
    }
  }
  if (parts_.stream.journal_fullness() > Limits::kJournalFullness) {
    parts_.signals.upkeep.ring();
  }
}

// Immediate writes leave their blocks dirty, and so charged in full.
void Syncer::place_compressed() {
  if (unpacked_since_.exchange(TimePoint::max()) != TimePoint::max()) {
    parts_.packer.place_everything();
    parts_.signals.write_back.ring();
  }
}

bool Syncer::note_data_to_compress() {
  return start_timer(unpacked_since_, parts_.clock);
}

std::optional<TimePoint> Syncer::compression_deadline() const {
  const TimePoint since = unpacked_since_;
  return since != TimePoint::max() ? std::optional(since + kLongestUncompressed) : std::nullopt;
}

bool Syncer::compress_if_overdue() {
  const bool overdue = compression_deadline().value_or(TimePoint::max()) <= parts_.clock.now();
  if (overdue) {
    place_compressed();
  }
  return overdue;
}

bool Syncer::note_change() {
  const bool first_unsaved =
      parts_.super.has_journal_device() && start_timer(unsaved_since_, parts_.clock);
  return start_timer(changed_at_, parts_.clock) || first_unsaved;
}

std::optional<TimePoint> Syncer::checkpoint_deadline() const {
  const TimePoint since = unsaved_since_;
  if (since == TimePoint::max()) {
    return std::nullopt;
  }
  return since + kJournalDeviceCheckpointInterval;
}

bool Syncer::checkpoint_if_overdue() {
  if (checkpoint_deadline().value_or(TimePoint::max()) > parts_.clock.now()) {
    return false;
  }
  unsaved_since_ = TimePoint::max();
  checkpointer_.run(CheckpointReason::kJournal);
  return true;
}

std::optional<TimePoint> Syncer::deadline() const {
  const TimePoint changed = changed_at_;
  if (changed == TimePoint::max()) {
    return std::nullopt;
  }
  return changed + parts_.options.commit_interval / 5 * 4;  // the rest is for the writing
}

bool Syncer::record(std::vector<InodeNumber> files, uint64_t through) {
  for (unsigned tries = 0; tries < kIndirectTries; ++tries) {
    parts_.health.require_working(EIO);
    if (try_immediate(files, through)) {
      return tries == 0;
    }
    if (!try_indirect(files)) {
      break;
    }
  }
  if (!try_immediate(files, through)) {
    checkpointer_.run(CheckpointReason::kSync);
  }
  return false;
}

// Also drops from `files` those that need nothing more.
bool Syncer::try_immediate(std::vector<InodeNumber>& files, uint64_t through) {
  return parts_.store.transact([&](Irreversible& tx) {
    std::erase_if(files, [&](InodeNumber file) {
      return !parts_.unsynced.in(tx).has_writes_through(file, through);
    });
    uint64_t blocks = 0;
    for (const InodeNumber file : files) {
      for (const BlockRange& range : parts_.unsynced.in(tx).ranges(file)) {
        blocks += range.end - range.first;
      }
      if (blocks > max_immediate_blocks_ || !parts_.space.may_log_immediate(tx, blocks)) {
        return false;
      }
    }
    std::vector<Draft> drafts;
    drafts.reserve(files.size());
    for (const InodeNumber file : files) {
      drafts.push_back(draft(tx, file, Transport::kImmediate));
    }
    for (Draft& each : drafts) {
      append(tx, each, parts_.unsynced.in(tx).last_write());
    }
    parts_.space.note_immediate(tx, blocks);
    if (parts_.space.replay_is_large(tx)) {
      parts_.signals.upkeep.ring();
    }
    return true;
  });
}

// False if a checkpoint would be cheaper, or replay would lack room. Otherwise it records each file
// that no other record changes while its data is being written.
bool Syncer::try_indirect(const std::vector<InodeNumber>& files) {
  std::vector<Draft> drafts;
  uint64_t last_partial = 0;
  uint64_t through = 0;
  Generation generation = 0;
  const bool worthwhile = parts_.store.transact([&](const Transaction& tx) {
    uint64_t blocks = 0;
    for (const InodeNumber file : files) {
      blocks += parts_.unsynced.in(tx).blocks(file) + 2;
    }
    return blocks * sizeof(IndirectWrite) < parts_.super.journal_region().extent.bytes() / 4 &&
           parts_.space.may_log_indirect(tx);
  });
  if (!worthwhile) {
    return false;
  }
  std::optional<Packer::Flush> flush(
      std::in_place, parts_.packer,
      files.size() == 1 ? Packer::Scope::of(files.front()) : Packer::Scope::all());
  const bool has_room = parts_.store.transact([&](Irreversible& tx) {
    files.size() == 1 ? parts_.placer.place_data(tx, files.front())
                      : parts_.placer.place_all_data(tx);
    if (!parts_.space.may_log_indirect(tx)) {
      return false;
    }
    drafts.clear();
    for (const InodeNumber file : files) {
      if (parts_.unsynced.in(tx).blocks(file) > 0) {
        drafts.push_back(draft(tx, file, Transport::kIndirect));
      }
    }
    last_partial = parts_.log.close_partials(tx);
    through = parts_.unsynced.in(tx).last_write();
    generation = tx.generation();
    parts_.space.note_indirect(tx);
    return true;
  });
  flush.reset();
  if (!has_room) {
    return false;
  }

  parts_.writer.make_durable(last_partial);

  // After a freeze the drafts may be older than the checkpoint that they would be replayed on.
  parts_.store.transact([&](Irreversible& tx) {
    for (Draft& each : drafts) {
      if (generation == tx.generation() &&
          each.revision == parts_.unsynced.in(tx).revision(each.inode)) {
        append(tx, each, through);
      }
    }
  });
  return true;
}

Syncer::Draft Syncer::draft(const Transaction& tx, InodeNumber number, Transport transport) {
  const Inode& inode = InodeReader(tx).get(number);
  Draft draft{number, parts_.unsynced.in(tx).revision(number)};
  Record record{inode.ctime.value(),
                DataRecord{{number, inode.incarnation}, 0, inode.mtime.value()}};
  auto& data = std::get<DataRecord>(record.operation);
  // A crash may keep only the first records, so each has the size that its own blocks need.
  const auto finish_record = [&](uint64_t end_bytes) {
    data.size = std::min<uint64_t>(inode.size, end_bytes);
    draft.records.push_back(encode_record(record));
    data.immediate.clear();
    data.indirect.clear();
  };
  for (const BlockRange& range : parts_.unsynced.in(tx).ranges(number)) {
    for (BlockIndex index = range.first; index < range.end && byte_offset(index) < inode.size;
         ++index) {
      if (data.immediate.size() == kImmediatePerRecord ||
          data.indirect.size() == kIndirectPerRecord) {
        finish_record(byte_offset(index));
      }
      if (transport == Transport::kImmediate || inode.contents.is_inline()) {
        if (const BlockRef block = load_block(tx, inode, index)) {
          data.immediate.push_back(immediate_write_of(inode, index, *block));
        }
      } else if (const Pointer pointer = TreeReader(tx, inode.contents).find(index);
                 pointer.is_stored()) {
        data.indirect.push_back({index, pointer});
      }
    }
  }
  finish_record(inode.size);
  return draft;
}

void Syncer::append(Irreversible& tx, Draft& draft, uint64_t through) {
  for (std::string& record : draft.records) {
    parts_.stream.append(tx, std::move(record));
  }
  parts_.unsynced.edit(tx).note_record(draft.inode);
  parts_.unsynced.edit(tx).forget_through(draft.inode, through);
}

}  // namespace tracklfs::lfs
