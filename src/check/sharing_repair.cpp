#include "check/sharing_repair.hpp"

#include <algorithm>

#include "base/crc32c.hpp"
#include "check/repairer.hpp"
#include "check/salvage.hpp"
#include "lfs/store/forwards.hpp"
#include "lfs/tables/snapshot_table.hpp"

namespace tracklfs::check {
namespace {

void require_carrying_on(lfs::Volume& volume, const Progress& progress, uint64_t done,
                         uint64_t total) {
  if (!carry_on(progress, done, total)) {
    fail(EINTR, "{}: interrupted", volume.device().info().name);
  }
}

void set_forward(lfs::Volume& volume, lfs::BlockName name, Sector target) {
  lfs::RawAccess(volume).store.transact(
      [&](lfs::Transaction& tx) { lfs::ForwardWriter(tx).set(name, target); });
}

// A summary knows a forwarded block by its owner, less the incarnation, and by its birth. A cluster
// may have both in common with the first block of its span.
using MovedBlock = std::tuple<lfs::Owner, lfs::Generation, lfs::Pointer::Kind>;
// With the sequence of each partial segment to which it was moved.
using MovedCopies = std::map<MovedBlock, std::multimap<uint64_t, Extent, std::greater<>>>;

MovedCopies find_moved_copies(lfs::Volume& volume, const SegmentMap& segments,
                              std::span<const Sector> known, const Progress& progress) {
  const uint64_t next_sequence = lfs::RawAccess(volume).store.transact(
      [](const lfs::Transaction& tx) { return tx.state().next_partial_sequence.value(); });
  const std::vector<Extent> in_use = segments.in_use();
  MovedCopies copies;
  for (size_t done = 0; done < in_use.size(); ++done) {
    require_carrying_on(volume, progress, done, in_use.size());
    for (const lfs::Summary& summary :
         find_summaries(volume.device(), volume.superblock(), in_use[done])) {
      for (const lfs::Summary::Entry& entry : summary.entries) {
        if (entry.forwarded_birth != 0 && summary.sequence < next_sequence &&
            !std::ranges::binary_search(known, entry.extent.start)) {
          copies[{entry.owner, entry.forwarded_birth, entry.kind()}].emplace(summary.sequence,
                                                                             entry.extent);
        }
      }
    }
  }
  return copies;
}

class SharingRebuilder {
 public:
  SharingRebuilder(lfs::Volume& volume, const Diagnosis& diagnosis, const Progress& progress)
      : volume_(volume), diagnosis_(diagnosis), progress_(progress) {}

  void run() {
    for (const lfs::BlockName name : diagnosis_.lost_shared) {
      set_forward(volume_, name, lfs::kGivenUp);
    }
    rewrite_table();
    const std::vector<lfs::Snapshot> snapshots = kept_snapshots(volume_);
    for (size_t done = 0; done < snapshots.size(); ++done) {
      require_carrying_on(volume_, progress_, done, snapshots.size());
      rebuild_list(snapshots[done]);
    }
    drop_unused_forwards(snapshots);
    raw_.store.transact([](lfs::Irreversible& tx) {
      std::erase_if(tx.edit_usage_changes(), [](const lfs::UsageChange& change) {
        return change.kind == lfs::UsageChange::Kind::kDeath;
      });
    });
  }

 private:
  void empty_list(lfs::RunListId list) {
    while (raw_.store.transact(
        [&](lfs::Transaction& tx) { return lfs::pop_run(tx, list, UINT8_MAX).has_value(); })) {
    }
  }

  void rewrite_table() {
    const lfs::SnapshotSet before = raw_.store.transact([&](lfs::Transaction& tx) {
      clear_table(tx, tx.state().snapshot_table);
      if (!diagnosis_.sharing.sound_lists) {
        clear_table(tx, tx.state().run_lists);
      }
      return tx.snapshots();
    });
    for (const auto& [generation, snapshot] : before.kept()) {
      if (diagnosis_.malformed_snapshots.contains(generation)) {
        empty_list(lfs::held_list_of(snapshot.slot));
      } else {
        const lfs::Snapshot& kept = snapshot;
        raw_.store.transact([&](lfs::Transaction& tx) { lfs::write_snapshot(tx, kept); });
      }
    }
    for (const auto& [slot, snapshot] : before.draining()) {
      empty_list(lfs::held_list_of(slot));
    }
    empty_list(lfs::kStaleForwards);
    raw_.store.transact(lfs::load_snapshots);
  }

  // A list that is right stays as it is, since a repair has only so much room in the log.
  void rebuild_list(const lfs::Snapshot& snapshot) {
    const lfs::RunListId list = lfs::held_list_of(snapshot.slot);
    NameDigest listed;
    visit_runs(volume_, list, [&](const lfs::BlockRun& run) { listed.add(run); });
    NameDigest reached;
    VersionWalker(volume_).walk_held(
        snapshot, [&](const VersionWalker::Reached& block) { reached.add(block.name()); });
    if (listed == reached) {
      return;
    }
    empty_list(list);
    VersionWalker(volume_).walk_held(snapshot, [&](const VersionWalker::Reached& block) {
      raw_.store.transact([&](lfs::Transaction& tx) { lfs::push_run(tx, list, block.run()); });
    });
  }

  void drop_unused_forwards(std::span<const lfs::Snapshot> snapshots) {
    std::vector<lfs::BlockName> names;
    visit_forwards(volume_, [&](const lfs::Forward& forward) { names.push_back(forward.name()); });
    if (names.empty()) {
      return;
    }
    std::vector<bool> used(names.size());
    const auto mark = [&](lfs::BlockName name) {
      if (const auto found = std::ranges::lower_bound(names, name);
          found != names.end() && *found == name) {
        used[found - names.begin()] = true;
      }
    };
    VersionWalker(volume_).walk_live(
        [&](const VersionWalker::Reached& block) { mark(block.name()); });
    for (const lfs::Snapshot& snapshot : snapshots) {
      visit_runs(volume_, lfs::held_list_of(snapshot.slot), [&](const lfs::BlockRun& run) {
        for (uint64_t block = 0; block < run.blocks; ++block) {
          mark(run.name(block));
        }
      });
    }
    for (size_t index = 0; index < names.size(); ++index) {
      if (!used[index]) {
        raw_.store.transact(
            [&](lfs::Transaction& tx) { lfs::ForwardWriter(tx).erase(names[index]); });
      }
    }
  }

  lfs::Volume& volume_;
  lfs::RawAccess raw_{volume_};
  const Diagnosis& diagnosis_;
  const Progress& progress_;
};

}  // namespace

void install_forwards(lfs::Volume& volume, std::span<const lfs::Forward> forwards) {
  lfs::RawAccess(volume).store.transact([](lfs::Transaction& tx) {
    clear_table(tx, tx.state().forwards);
    tx.change(tx.state().snapshots.forwarded_through) = 0;
  });
  for (const lfs::Forward& forward : forwards) {
    set_forward(volume, forward.name(), {forward.target});
  }
}

// Only the trees know the blocks' names. Each version is compared with later ones, so those have
// their forwards first.
std::vector<lfs::Forward> salvage_forwards(lfs::Volume& volume, const SegmentMap& segments,
                                           const Progress& progress) {
  std::vector<lfs::Forward> forwards;
  std::vector<Sector> targets;
  visit_forwards(volume, [&](const lfs::Forward& forward) {
    forwards.push_back(forward);
    targets.push_back({forward.target});
  });
  std::ranges::sort(targets);
  install_forwards(volume, forwards);

  const MovedCopies copies = find_moved_copies(volume, segments, targets, progress);
  VersionWalker walker(volume, [&](lfs::Owner owner, const lfs::Pointer& pointer) {
    owner.incarnation = 0;
    const lfs::BlockName name = lfs::BlockName::of(pointer);
    const auto found = copies.find({lfs::listed_owner(owner, pointer), name.birth, pointer.kind});
    if (found == copies.end() ||
        lfs::RawAccess(volume).store.transact(
            [&](const lfs::Transaction& tx) { return lfs::ForwardReader(tx).find(name); })) {
      return;
    }
    auto copy = std::ranges::find_if(found->second, [&](const auto& each) {
      return crc32c(read_unverified(volume.device(), each.second)) == pointer.checksum;
    });
    if (copy == found->second.end()) {
      // It is damaged, or those are other clusters of the same span and birth.
      if (pointer.is_compressed()) {
        return;
      }
      copy = found->second.begin();
    }
    const Sector target = copy->second.start;
    set_forward(volume, name, target);
    forwards.push_back(lfs::Forward::of(name, target.value));
  });
  const auto pass = [](const VersionWalker::Reached&) {};
  walker.walk_live(pass);
  const std::vector<lfs::Snapshot> snapshots = kept_snapshots(volume);
  for (size_t done = 0; done < snapshots.size(); ++done) {
    require_carrying_on(volume, progress, done, snapshots.size());
    walker.walk_held(snapshots[done], pass);
  }
  return forwards;
}

void undo_receive(lfs::Volume& volume) {
  for (lfs::Snapshot snapshot : kept_snapshots(volume)) {
    const bool is_base = snapshot.record.state == lfs::SnapshotRecord::State::kReceiveBase;
    snapshot.record.state = lfs::SnapshotRecord::State::kSuperseded;
    lfs::RawAccess(volume).store.transact([&](lfs::Irreversible& tx) {
      lfs::write_snapshot(tx, snapshot);
      if (is_base) {
        lfs::CheckpointRecord& state = tx.state();
        state.inode_table = snapshot.record.inode_table;
        state.inode_bitmap = snapshot.record.inode_bitmap;
        state.orphans = snapshot.record.orphans_bitmap;
        clear_table(tx, state.deferred_frees);
        tx.edit_totals().deferred_free_entries = 0;
      }
      lfs::publish_snapshot(tx, snapshot);
    });
    if (is_base) {
      return;
    }
  }
}

void rebuild_sharing(lfs::Volume& volume, const Diagnosis& diagnosis, const Progress& progress) {
  SharingRebuilder(volume, diagnosis, progress).run();
}

}  // namespace tracklfs::check
