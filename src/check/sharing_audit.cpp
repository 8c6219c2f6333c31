#include "check/sharing_audit.hpp"

#include <algorithm>

#include "check/owners.hpp"
#include "lfs/tables/snapshot_table.hpp"

namespace tracklfs::check {

SharingAudit::SharingAudit(lfs::Volume& volume, SegmentMap& segments)
    : volume_(volume), segments_(segments) {
  raw_.store.transact([&](lfs::Irreversible& tx) {
    verdict_.whole_table = lfs::load_snapshots(tx);
    snapshots_ = tx.snapshots();
    now_ = tx.generation();
  });
}

void SharingAudit::note_live(const lfs::Pointer& pointer, const lfs::Location& location) {
  if (location.start() != pointer.sector()) {
    moved_.add(lfs::BlockName::of(pointer));
  }
}

void SharingAudit::count(lfs::BlockName name, Extent place) {
  if (place.start != name.address) {
    moved_.add(name);
  }
  if (place.sectors > 0) {
    segments_.count(place, name.birth);
  }
}

void SharingAudit::count(const lfs::BlockRun& run) {
  uint64_t block = 0;
  for (const Extent place : places_of(volume_, run)) {
    count(run.name(block++), place);
  }
}

// As hold_or_free() will.
void SharingAudit::route(const lfs::BlockRun& run, lfs::Generation death) {
  if (const lfs::Snapshot* holder = snapshots_.last_before(death);
      holder != nullptr && holder->generation() >= run.birth) {
    accounts_[holder->generation()].listed.add(run);
  }
}

bool SharingAudit::note_deferred(const lfs::DeferredFree& entry) {
  if (!entry.is_well_formed() || entry.death > now_ || entry.kept_births >= now_ ||
      (entry.death == 0 ? entry.held_blocks != 0 : entry.kept_births != 0)) {
    return false;
  }
  verdict_.held_bytes += entry.held_blocks * kBlockBytes;
  bool sound = true;
  walker_.walk_deferred(entry, [&](const VersionWalker::Reached& block) {
    sound = sound && (!block.damaged || (block.is_given_up() && !block.leads_on()));
    count(block.name(), block.location.extent);
    route(block.run(), entry.death);
  });
  return sound;
}

void SharingAudit::note_held(const lfs::Snapshot& snapshot, const VersionWalker::Reached& block) {
  accounts_[snapshot.generation()].reached.add(block.name());
  segments_.pin(block.location.extent);
  if (block.damaged && block.leads_on()) {
    last_with_lost_node_ = std::max(last_with_lost_node_, snapshot.generation());
  }
}

void SharingAudit::read_lists() {
  uint64_t blocks = 0;
  const auto read = [&](lfs::RunListId list, const auto& visit) {
    const std::optional<uint64_t> length = visit_runs(volume_, list, visit);
    verdict_.sound_lists = verdict_.sound_lists && length;
    blocks += length.value_or(0);
  };
  for (const auto& [generation, snapshot] : snapshots_.kept()) {
    Account& account = accounts_[generation];
    read(lfs::held_list_of(snapshot.slot), [&](const lfs::BlockRun& run) {
      verdict_.held_bytes += run.charge();
      account.listed.add(run);
      count(run);
    });
  }
  for (const auto& [slot, snapshot] : snapshots_.draining()) {
    const lfs::SnapshotRecord& record = snapshot.record;
    read(lfs::held_list_of(slot), [&](const lfs::BlockRun& run) {
      verdict_.held_bytes += run.charge();
      if (record.state != lfs::SnapshotRecord::State::kSuperseded) {
        route(run, record.generation);
        count(run);
      }
    });
  }
  read(lfs::kStaleForwards, [&](const lfs::BlockRun& run) {
    uint64_t block = 0;
    for (const Extent place : places_of(volume_, run)) {
      count(run.name(block++), {place.start, 0});
    }
  });
  // A list could be read only if the root is well formed.
  verdict_.sound_lists =
      verdict_.sound_lists && blocks == raw_.store.transact([](const lfs::Transaction& tx) {
        return lfs::TreeReader(tx, tx.state().run_lists).counts().blocks;
      });
}

void SharingAudit::read_deaths() {
  for (const lfs::UsageChange& change :
       raw_.store.transact([](const lfs::Transaction& tx) { return tx.usage_changes(); })) {
    if (change.kind == lfs::UsageChange::Kind::kDeath) {
      verdict_.held_bytes += change.held_bytes();
      route(change.run(), now_);
      count(change.run());
    }
  }
}

void SharingAudit::compare(std::vector<Finding>& miscounts) {
  NameDigest forwarded;
  verdict_.sound_forwards = visit_forwards(volume_, [&](const lfs::Forward& forward) {
    if (forward.target != forward.address) {
      forwarded.add(forward.name());
    }
  });
  if (forwarded != moved_) {
    miscounts.push_back({"", "the forwarding table disagrees with the blocks in use"});
  }
  for (const auto& [generation, snapshot] : snapshots_.kept()) {
    if (const Account& account = accounts_[generation];
        generation > last_with_lost_node_ && account.listed != account.reached) {
      miscounts.push_back({path_of_snapshot(snapshot), "its list of blocks is wrong"});
    }
  }
  const uint64_t recorded = raw_.store.transact(
      [](const lfs::Transaction& tx) { return tx.state().snapshots.held_bytes(); });
  if (recorded != verdict_.held_bytes) {
    miscounts.push_back(
        {"", fmt::format("snapshots hold {} blocks and not {}",
                         ratio(verdict_.held_bytes, kBlockBytes), ratio(recorded, kBlockBytes))});
  }
}

SharingAudit::Verdict SharingAudit::finish(std::vector<Finding>& miscounts) {
  read_lists();
  read_deaths();
  compare(miscounts);
  return verdict_;
}

}  // namespace tracklfs::check
