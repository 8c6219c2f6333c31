#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "lfs/format/pointer.hpp"
#include "lfs/store/snapshot_set.hpp"
#include "lfs/types.hpp"

namespace tracklfs::check {

inline constexpr std::string_view kLostEarlier =
    "blocks that fsck.lfs gave up still give read errors; restore the file or delete it";

inline constexpr std::string_view kLostFromSnapshot =
    "blocks that fsck.lfs gave up give read errors, until the snapshot is deleted";

inline constexpr std::string_view kDamagedInode = "its inode is damaged";

inline bool is_versioned_tree(lfs::TreeKind tree) {
  return tree != lfs::TreeKind::kCheckpoint &&
         std::ranges::count(lfs::kUnversionedTrees, tree) == 0;
}

// The base of a receive is what programs see as the root.
inline std::string path_of_snapshot(const lfs::Snapshot& snapshot) {
  return snapshot.record.number == 0
             ? "/"
             : fmt::format("/{}/{}", lfs::kSnapshotsName, snapshot.record.name_text());
}

inline std::string describe_damaged_blocks(uint64_t blocks, BlockIndex first) {
  return fmt::format("damaged blocks: {}, the first at byte {}", blocks, byte_offset(first));
}

inline std::string describe_bad_copies(uint64_t blocks) {
  return fmt::format("blocks of metadata with one damaged copy and one good: {}", blocks);
}

// For messages.
constexpr std::string_view describe(lfs::TreeKind tree) {
  switch (tree) {
    case lfs::TreeKind::kInodeTable:
      return "the inode table";
    case lfs::TreeKind::kInodeBitmap:
      return "the map of used inodes";
    case lfs::TreeKind::kOrphans:
      return "the list of orphans";
    case lfs::TreeKind::kDeferredFrees:
      return "the list of deleted blocks";
    case lfs::TreeKind::kUsageTable:
      return "the usage table";
    case lfs::TreeKind::kSnapshotTable:
      return "the snapshot table";
    case lfs::TreeKind::kRunLists:
      return "the snapshots' lists of blocks";
    case lfs::TreeKind::kForwards:
      return "the forwarding table";
    case lfs::TreeKind::kUsageIndex:
      return "the usage table's index";
    case lfs::TreeKind::kCheckpoint:
      return "the log's copy of the checkpoint";
    default:
      return "a file's metadata";
  }
}

}  // namespace tracklfs::check
