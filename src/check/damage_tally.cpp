#include "check/damage_tally.hpp"

#include <algorithm>
#include <set>

#include "check/owners.hpp"
#include "lfs/tables/directory.hpp"
#include "lfs/tables/inode_table.hpp"

namespace tracklfs::check {

void DamageTally::add(const lfs::Owner& owner, uint64_t count) {
  Blocks& blocks = trees_[{owner.inode, owner.tree}];
  blocks = {blocks.count + count, std::min(blocks.first, owner.index)};
  if (owner.tree == lfs::TreeKind::kInodeTable) {
    lost_inodes_.emplace_back(owner.index, owner.index + lfs::blocks_under(owner.level));
  }
}

bool DamageTally::has_lost(InodeNumber number) const {
  const BlockIndex block{lfs::in_snapshot(0, number).value / lfs::kInodesPerBlock};
  return std::ranges::any_of(lost_inodes_, [&](const auto& range) {
    return range.first <= block && block < range.second;
  });
}

std::string describe_damage(lfs::TreeKind tree, const DamageTally::Blocks& blocks) {
  return tree == lfs::TreeKind::kXattrs ? "its extended attributes are damaged"
                                        : describe_damaged_blocks(blocks.count, blocks.first);
}

bool has_other_names(lfs::Volume& volume, InodeNumber number) {
  try {
    return lfs::RawAccess(volume).store.transact([&](const lfs::Transaction& tx) {
      const lfs::Inode& inode = lfs::InodeReader(tx).get(number);
      return !inode.is_directory() && inode.links > 1;
    });
  } catch (const Error&) {
    return false;
  }
}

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

}  // namespace tracklfs::check
