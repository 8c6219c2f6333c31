#pragma once

#include <string_view>

#include "lfs/format/pointer.hpp"

namespace lfs {

inline constexpr std::string_view kLostEarlier =
    "blocks that fsck.lfs gave up still give read errors; restore the file or delete it";

// For messages.
constexpr std::string_view describe(TreeKind tree) {
  switch (tree) {
    case TreeKind::kInodeTable:
      return "the inode table";
    case TreeKind::kInodeBitmap:
      return "the map of used inodes";
    case TreeKind::kOrphans:
      return "the list of orphans";
    case TreeKind::kDeferredFrees:
      return "the list of deleted blocks";
    case TreeKind::kUsageTable:
      return "the usage table";
    case TreeKind::kUsageIndex:
      return "the usage table's index";
    case TreeKind::kCheckpoint:
      return "the log's copy of the checkpoint";
    default:
      return "a file's metadata";
  }
}

}  // namespace lfs
