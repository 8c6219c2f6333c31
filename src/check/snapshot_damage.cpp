#include "check/snapshot_damage.hpp"

#include <algorithm>
#include <set>

#include "check/owners.hpp"
#include "check/version_walker.hpp"

namespace tracklfs::check {

bool SnapshotDamage::add(const lfs::Owner& owner, const lfs::Pointer& pointer) {
  if (!is_versioned_tree(owner.tree)) {
    return false;
  }
  bool held = false;
  lfs::Generation from = pointer.birth;  // a miss resumes here
  raw_.store.transact([&](const lfs::Transaction& tx) {
    while (const lfs::Snapshot* snapshot = tx.snapshots().first_from(from)) {
      const std::optional<lfs::Pointer> theirs =
          pointer_in(tx, lfs::View::of(*snapshot), owner, pointer);
      from = snapshot->generation() + 1;  // nothing below misses, since the way is now in memory
      if (!theirs) {
        continue;
      }
      if (*theirs != pointer) {
        return;  // a block's life is an interval
      }
      held = true;
      harm_[snapshot->generation()].add(
          owner, blocks_behind(tx, lfs::View::of(*snapshot), owner, pointer));
    }
  });
  return held;
}

void SnapshotDamage::name(const lfs::Snapshot& snapshot, const DamageTally& harm,
                          std::vector<Finding>& findings) {
  const lfs::SnapshotNumber number = snapshot.record.number;
  const std::string top = path_of_snapshot(snapshot);
  std::set<InodeNumber> linked;
  for (const auto& [place, blocks] : harm.trees()) {
    if (const InodeNumber inode = lfs::in_snapshot(number, place.first);
        has_other_names(volume_, inode)) {
      linked.insert(inode);
    }
  }
  std::multimap<InodeNumber, std::string> searched;
  if (!linked.empty() || harm.has_lost_inodes()) {
    searched = find_paths(
        volume_, lfs::in_snapshot(number, lfs::kRootInode),
        [&](InodeNumber inode) { return linked.contains(inode) || harm.has_lost(inode); },
        progressed_);
  }
  const auto report = [&](const std::string& path, const std::string& what) {
    // A path that damage cuts short starts with an inode's number.
    findings.push_back(
        {number == 0 || path.starts_with(top) ? path : top + ", " + path, what, true});
  };
  for (const auto& [place, blocks] : harm.trees()) {
    progressed_();
    const lfs::TreeKind tree = place.second;
    if (!lfs::Owner{tree}.belongs_to_inode()) {
      findings.push_back({top, fmt::format("{} is damaged", describe(tree)), true});
      continue;
    }
    const InodeNumber inode = lfs::in_snapshot(number, place.first);
    const std::string what = describe_damage(tree, blocks);
    if (!searched.contains(inode)) {
      report(volume_.names().path_of(inode), what);
    }
    for (auto [link, end] = searched.equal_range(inode); link != end; ++link) {
      report(link->second, what);
    }
  }
  for (const auto& [inode, path] : searched) {
    if (harm.has_lost(inode) && lfs::in_snapshot(0, inode) != lfs::kRootInode) {
      report(path, std::string(kDamagedInode));
    }
  }
}

std::vector<Finding> SnapshotDamage::findings() {
  std::vector<Finding> findings;
  for (const lfs::Snapshot& snapshot : kept_snapshots(volume_)) {
    if (const auto harm = harm_.find(snapshot.generation()); harm != harm_.end()) {
      name(snapshot, harm->second, findings);
    }
  }
  return findings;
}

std::vector<std::string> SnapshotDamage::notes() {
  std::vector<std::string> notes;
  for (const Finding& finding : findings()) {
    notes.push_back(fmt::format("{}: {}", finding.path, kLostFromSnapshot));
  }
  notes.erase(std::ranges::unique(notes).begin(), notes.end());
  return notes;
}

}  // namespace tracklfs::check
