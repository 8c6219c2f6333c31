#include "lfs/upkeep/backlog.hpp"

#include "lfs/log/checksums.hpp"
#include "lfs/tables/deferred_frees.hpp"

namespace tracklfs::lfs {

bool Backlog::is_data_due(const Transaction& tx) const {
  return tx.dirty().count(Content::kData) > parts_.limits.dirty_data_blocks.soft &&
         parts_.log.closed_blocks() < parts_.limits.unwritten_blocks;
}

void Backlog::place_data() {
  parts_.packer.pack();
  checksum_dirty_data(parts_.store);
  parts_.store.transact(
      [&](Irreversible& tx) { parts_.placer.place_all_data(tx, Placer::Unexamined::kLeave); });
}

bool Backlog::compress() {
  if (parts_.packer.help()) {
    return true;
  }
  const bool is_due = parts_.store.transact(
      [&](const Transaction& tx) { return parts_.shape.has_compression() && is_data_due(tx); });
  if (is_due) {
    place_data();
    parts_.signals.write_back.ring();
  }
  return is_due;
}

bool Backlog::write_back() {
  bool is_for_compressors = false;
  const bool is_due = parts_.store.transact([&](const Transaction& tx) {
    is_for_compressors = has_compressors_ && parts_.shape.has_compression();
    return is_data_due(tx);
  });
  if (is_due) {
    is_for_compressors ? parts_.signals.compress.ring() : place_data();
  }
  const bool has_closed_partials =
      parts_.store.transact([&](const Transaction&) { return parts_.log.closed_blocks() > 0; });
  if (has_closed_partials) {
    parts_.writer.write_all();
    parts_.writer.throttle(0);
  }
  return has_closed_partials;
}

bool Backlog::commit(std::optional<TimePoint> deadline) {
  const uint64_t unsynced = parts_.store.transact(
      [&](const Transaction& tx) { return parts_.unsynced.in(tx).memory_bytes(); });
  if ((deadline && *deadline <= parts_.clock.now()) ||
      unsynced > parts_.limits.unsynced_bytes.soft) {
    syncer_.commit_all();
    return true;
  }
  if (parts_.stream.pending_bytes() > parts_.limits.pending_record_bytes.soft) {
    syncer_.commit();
    return true;
  }
  return false;
}

std::optional<CheckpointReason> Backlog::checkpoint_due() {
  return parts_.store.transact([&](const Transaction& tx) -> std::optional<CheckpointReason> {
    if (parts_.stream.journal_fullness() > Limits::kJournalFullness ||
        parts_.space.replay_is_large(tx)) {
      return CheckpointReason::kJournal;
    }
    if (tx.dirty().count(Content::kMetadata) > parts_.limits.dirty_metadata_blocks.soft) {
      return CheckpointReason::kMemory;
    }
    return std::nullopt;
  });
}

bool Backlog::has_deferred_work() {
  return parts_.store.transact([&](const Transaction& tx) {
    return mutator_.reaper().has_work(tx) ||
           tx.usage_changes().size() > parts_.limits.usage_changes.soft;
  });
}

bool Backlog::has_unreadable_frees() {
  return parts_.store.transact([](const Transaction& tx) {
    return tx.unreadable_frees() > 0 || tx.snapshots().has_unreadable_lists();
  });
}

void Backlog::clear_stuck_marks(Irreversible& tx, uint64_t page_number) {
  UsagePage page;
  try {
    page = parts_.usage.page(tx, page_number);
  } catch (const Error&) {
    return;  // the store has reported the damage
  }
  for (const SegmentEntry& segment : page.segments()) {
    // Clearing a mark dirties its page, which the next checkpoint needs room for.
    if (segment.is_stuck() && parts_.space.cleaner_headroom(tx) > 0) {
      parts_.usage.set_stuck(tx, segment.extent().start, false);
    }
  }
}

void Backlog::retry_stuck_space(uint64_t first_page, uint64_t pages) {
  const uint64_t all = parts_.current_super.get().shape().usage_pages;
  const uint64_t end = first_page + std::min(pages, all - std::min(first_page, all));
  for (uint64_t number = first_page; number < end; ++number) {
    const bool writable = parts_.store.transact([&](Irreversible& tx) {
      if (!mutator_.is_writable()) {
        return false;
      }
      clear_stuck_marks(tx, number);
      return true;
    });
    if (!writable) {
      return;
    }
    checkpointer_.limit_dirty_metadata(parts_.limits.dirty_metadata_blocks.hard);
  }
  if (first_page == 0) {
    parts_.store.transact([](Irreversible& tx) {
      DeferredFrees(tx).retry_unreadable();
      tx.edit_snapshots().set_unreadable_lists(false);
    });
  }
  parts_.signals.upkeep.ring();
}

uint64_t Backlog::changes() {
  return parts_.store.transact([&](const Transaction&) { return parts_.space.changes(); });
}

}  // namespace tracklfs::lfs
