#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "lfs/format/pointer.hpp"

namespace tracklfs::check {

inline constexpr std::string_view kLostEarlier =
    "blocks that fsck.lfs gave up still give read errors; restore the file or delete it";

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
