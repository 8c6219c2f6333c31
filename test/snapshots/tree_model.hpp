// Random changes to a tree of files, and what each snapshot of it must hold.
#pragma once

#include <gtest/gtest.h>

#include <map>

#include "lfs/tables/snapshot_table.hpp"
#include "lfs/test_volume.hpp"

namespace tracklfs::test {

// By path, the contents of each file, with its attribute after them.
using TreeContents = std::map<std::string, std::string>;

inline void read_tree(TestVolume& disk, InodeNumber directory, const std::string& path,
                      TreeContents& tree) {
  for (const DirectoryEntry& entry : disk->names().list(directory, 2, SIZE_MAX)) {
    if (entry.type == S_IFDIR) {
      read_tree(disk, entry.inode, path + entry.name + "/", tree);
      continue;
    }
    std::string& contents = tree[path + entry.name] = disk.read(entry.inode);
    for (const Xattr& xattr : disk->inodes().xattrs(entry.inode)) {
      contents += xattr.value;
    }
  }
}

inline TreeContents read_tree(TestVolume& disk, InodeNumber root = kRootInode) {
  TreeContents tree;
  read_tree(disk, root, "", tree);
  return tree;
}

inline InodeNumber inode_at(TestVolume& disk, InodeNumber directory, std::string_view name) {
  const InodeNumber inode = disk->names().lookup(directory, name).value().inode;
  disk->inodes().forget(inode, 1);
  return inode;
}

// Creates, writes, truncates, punches, renames or deletes one of a few dozen files.
inline void change_at_random(TestVolume& disk, Random& random, uint64_t longest_bytes,
                             std::string (*make_text)(Random&, size_t) = random_text) {
  const auto pick_directory = [&] {
    const std::string name = fmt::format("d{}", random.below(3));
    error_from([&] { disk.create(name, S_IFDIR); });
    return inode_at(disk, kRootInode, name);
  };
  const InodeNumber directory = pick_directory();
  const std::string name = fmt::format("f{}", random.below(8));
  error_from([&] { disk.create(name, S_IFREG, directory); });
  const InodeNumber file = inode_at(disk, directory, name);
  const uint64_t offset = random.below(random.chance(0.3) ? 200 : longest_bytes);
  switch (random.below(12)) {
    case 0:
      return disk->names().unlink(directory, name);
    case 1:
      return disk->names().rename(directory, name, pick_directory(),
                                  fmt::format("f{}", random.below(8)));
    case 2:
      disk->inodes().change(file, {.size = offset});
      return;
    case 3:
      return disk->files().punch_hole(file, offset, random.below(longest_bytes));
    case 4:
      return disk->files().reserve(file, offset, 1 + random.below(40 * kKiB), false);
    case 5:
      disk->inodes().change(file,
                            {.xattrs = {{"user.a", random_text(random, random.below(6000))}}});
      return;
    default:
      disk.write(file, offset,
                 make_text(random, 1 + random.below(random.chance(0.2) ? 300 * kKiB : 6000)));
  }
}

inline SnapshotTotals sharing_of(TestVolume& disk) {
  return disk.parts().store.transact([](const Transaction& tx) { return tx.state().snapshots; });
}

// Nothing is held or forwarded, and the usage table counts just what the trees do.
inline void expect_nothing_left_of_snapshots(TestVolume& disk) {
  disk.catch_up();
  disk->checkpoint(CheckpointReason::kRequest);
  disk.catch_up();
  disk->checkpoint(CheckpointReason::kRequest);
  EXPECT_EQ(sharing_of(disk).held_blocks, 0);
  EXPECT_EQ(sharing_of(disk).forwarded_through, 0);
  EXPECT_EQ(disk.parts().store.transact(sharing_table_blocks), 0);
  EXPECT_EQ(disk->space().snapshot_blocks, 0);
}

inline uint64_t live_blocks_without_twins(TestVolume& disk) {
  uint64_t sectors = 0;
  for (const SegmentEntry& segment : disk.segments()) {
    sectors += segment.is_copy() ? 0 : segment.live_sectors.value();
  }
  return sectors / kSectorsPerBlock;
}

}  // namespace tracklfs::test
