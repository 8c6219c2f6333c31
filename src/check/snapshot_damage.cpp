#include "check/snapshot_damage.hpp"

#include <algorithm>
#include <set>

#include "check/owners.hpp"
#include "check/version_walker.hpp"
#include "lfs/tables/directory.hpp"
#include "lfs/tables/inode_table.hpp"

namespace tracklfs::check {

std::multimap<InodeNumber, std::string> find_paths(
    lfs::Volume& volume, InodeNumber top, const std::function<bool(InodeNumber)>& is_wanted,
    const std::function<void()>& progressed) {
  std::multimap<InodeNumber, std::string> paths;
  std::set<InodeNumber> seen;
  std::vector<lfs::DirectoryEntry> pending{
      {top == lfs::kRootInode ? "" : volume.names().path_of(top), top, S_IFDIR}};
  while (!pending.empty()) {
    const lfs::DirectoryEntry entry = std::move(pending.back());
    pending.pop_back();
    if (is_wanted(entry.inode)) {
      paths.emplace(entry.inode, entry.name.empty() ? "/" : entry.name);
      continue;
    }
    uint64_t key = 0;
    const auto list_bucket = [&](const lfs::Transaction& tx) {
      const auto entries = lfs::DirectoryReader(tx, lfs::InodeReader(tx).get(entry.inode),
                                                volume.superblock().hash_seed)
                               .read_on(key);
      for (const lfs::BucketEntry& child : entries.value_or(std::vector<lfs::BucketEntry>())) {
        const InodeNumber inode = lfs::in_snapshot(lfs::snapshot_of(top), child.inode);
        if (is_wanted(inode) || (child.type == S_IFDIR && seen.insert(inode).second)) {
          pending.push_back({fmt::format("{}/{}", entry.name, child.name), inode});
        }
      }
      return entries.has_value();
    };
    for (bool more = true; more; progressed()) {
      try {
        more = lfs::RawAccess(volume).store.transact(list_bucket);
      } catch (const Error&) {
        more = false;  // it is gone, or its damage is reported by itself
      }
    }
  }
  return paths;
}

bool SnapshotDamage::Harm::has_lost(InodeNumber number) const {
  const BlockIndex block{lfs::in_snapshot(0, number).value / lfs::kInodesPerBlock};
  return std::ranges::any_of(
      lost_inodes, [&](const auto& range) { return range.first <= block && block < range.second; });
}

bool SnapshotDamage::add(const lfs::Owner& owner, const lfs::Pointer& pointer) {
  if (!is_versioned_tree(owner.tree)) {
    return false;
  }
  bool held = false;
  lfs::Generation from = pointer.birth;  // a miss resumes here
  raw_.store.transact([&](const lfs::Transaction& tx) {
    while (const lfs::Snapshot* snapshot = tx.snapshots().first_from(from)) {
      const std::optional<lfs::Pointer> theirs = pointer_in(tx, lfs::View::of(*snapshot), owner);
      from = snapshot->generation() + 1;
      if (!theirs) {
        continue;
      }
      if (*theirs != pointer) {
        return;  // a block's life is an interval
      }
      held = true;
      Harm& harm = harm_[snapshot->generation()];
      Blocks& blocks = harm.trees[{owner.inode, owner.tree}];
      blocks = {blocks.count + 1, std::min(blocks.first, owner.index)};
      if (owner.tree == lfs::TreeKind::kInodeTable) {
        harm.lost_inodes.emplace_back(owner.index, owner.index + lfs::blocks_under(owner.level));
      }
    }
  });
  return held;
}

bool SnapshotDamage::has_other_names(InodeNumber number) {
  try {
    return raw_.store.transact([&](const lfs::Transaction& tx) {
      const lfs::Inode& inode = lfs::InodeReader(tx).get(number);
      return !inode.is_directory() && inode.links > 1;
    });
  } catch (const Error&) {
    return false;
  }
}

void SnapshotDamage::name(const lfs::Snapshot& snapshot, const Harm& harm,
                          std::vector<Finding>& findings) {
  const lfs::SnapshotNumber number = snapshot.record.number;
  const std::string top = path_of_snapshot(snapshot);
  // An inode knows only one of its directories, and one that is lost knows none.
  std::set<InodeNumber> linked;
  for (const auto& [place, blocks] : harm.trees) {
    if (const InodeNumber inode = lfs::in_snapshot(number, place.first); has_other_names(inode)) {
      linked.insert(inode);
    }
  }
  std::multimap<InodeNumber, std::string> searched;
  if (!linked.empty() || !harm.lost_inodes.empty()) {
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
  for (const auto& [place, blocks] : harm.trees) {
    progressed_();
    const lfs::TreeKind tree = place.second;
    if (!lfs::Owner{tree}.belongs_to_inode()) {
      findings.push_back({top, fmt::format("{} is damaged", describe(tree)), true});
      continue;
    }
    const InodeNumber inode = lfs::in_snapshot(number, place.first);
    const std::string what = tree == lfs::TreeKind::kXattrs
                                 ? "its extended attributes are damaged"
                                 : describe_damaged_blocks(blocks.count, blocks.first);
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
