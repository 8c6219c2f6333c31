#include "lfs/upkeep/reaper.hpp"

#include "base/log.hpp"
#include "lfs/tables/deferred_frees.hpp"
#include "lfs/tables/lifetimes.hpp"
#include "lfs/tables/snapshot_table.hpp"

namespace tracklfs::lfs {
namespace {

constexpr uint64_t kStepsBetweenUpdates = 16;
constexpr unsigned kRunsPerStep = 16;

}  // namespace

bool has_pending_frees(const Transaction& tx) {
  return !DeferredFrees::is_empty(tx) ||
         (!tx.snapshots().draining().empty() && !tx.snapshots().has_unreadable_lists());
}

// That frees next to nothing and dirties much, so it takes only room that nobody is waiting for.
bool Reaper::may_drop_forwards(const Transaction& tx) const {
  try {
    return !tx.snapshots().has_unreadable_lists() && has_stale_forwards(tx) &&
           parts_.space.headroom(tx) > parts_.space.watermarks(tx).bulk_reserve;
  } catch (const Error&) {
    return false;  // the store has reported the damage
  }
}

bool Reaper::has_work(const Transaction& tx) const {
  return has_pending_frees(tx) || may_drop_forwards(tx);
}

bool Reaper::lacks_room() const {
  return parts_.store.transact([&](const Transaction& tx) {
    return tx.lists_dead_blocks() && has_pending_frees(tx) &&
           parts_.space.headroom(tx) < parts_.space.watermarks(tx).bulk_reserve;
  });
}

void Reaper::step_for_snapshots(Irreversible& tx) {
  if (tx.snapshots().draining().empty()) {
    drop_stale_forwards(tx);
    return;
  }
  const Snapshot deleted = tx.snapshots().draining().begin()->second;
  for (unsigned runs = 0; runs < kRunsPerStep; ++runs, tx.keep()) {
    if (!drain_held_list(tx, deleted)) {
      write_snapshot(tx, {deleted.slot});
      publish_snapshot(tx, {deleted.slot});
      return;
    }
  }
}

void Reaper::step(Irreversible& tx) {
  if (!DeferredFrees::is_empty(tx)) {
    DeferredFrees(tx).free_one();
    return;
  }
  try {
    step_for_snapshots(tx);
  } catch (const Error& error) {
    tx.undo();
    tx.edit_snapshots().set_unreadable_lists(true);
    log(Severity::kWarning,
        "{}; deleted snapshots' space comes back once it can be read, or with fsck.lfs -y",
        error.what());
  }
}

bool Reaper::free_deferred(uint64_t steps) {
  for (uint64_t done = 1; done <= steps; ++done) {
    const bool more = parts_.store.transact([&](Irreversible& tx) {
      if (!has_pending_frees(tx) || done % kStepsBetweenUpdates == 0) {
        parts_.usage.apply_changes(tx);
      }
      if (!has_work(tx)) {
        return false;
      }
      step(tx);
      return true;
    });
    if (!more) {
      return false;
    }
    // Freeing dirties the IFILE, which needs memory and room like anything else.
    if (parts_.store.transact([&](const Transaction& tx) {
          return parts_.space.cleaner_headroom(tx) < 0 && parts_.usage.waiting_blocks() > 0;
        })) {
      checkpointer_.run(CheckpointReason::kFreeSpace);
    } else {
      checkpointer_.limit_dirty_metadata(parts_.limits.dirty_metadata_blocks.hard);
    }
    if (lacks_room()) {
      parts_.store.transact([&](Irreversible& tx) { parts_.usage.apply_changes(tx); });
      break;
    }
  }
  return true;
}

}  // namespace tracklfs::lfs
