#include "lfs/format/checkpoint.hpp"

#include <algorithm>
#include "lfs/format/checksum.hpp"

namespace tracklfs::lfs {

WideRoot* CheckpointRecord::root_of(TreeKind kind) {
  switch (kind) {
    case TreeKind::kInodeTable:
      return &inode_table;
    case TreeKind::kInodeBitmap:
      return &inode_bitmap;
    case TreeKind::kOrphans:
      return &orphans;
    case TreeKind::kDeferredFrees:
      return &deferred_frees;
    case TreeKind::kUsageTable:
      return &usage_table;
    case TreeKind::kUsageIndex:
      return &usage_index;
    case TreeKind::kSnapshotTable:
      return &snapshot_table;
    case TreeKind::kRunLists:
      return &run_lists;
    case TreeKind::kForwards:
      return &forwards;
    default:
      return nullptr;
  }
}

bool CheckpointRecord::is_unversioned_root(const le8& level) const {
  return std::ranges::any_of(kUnversionedTrees,
                             [&](TreeKind kind) { return &root_of(kind)->level == &level; });
}

std::optional<CheckpointRecord> parse_checkpoint(Bytes block, const Superblock& super) {
  const auto& record = view_as<CheckpointRecord>(block);
  if (record.magic != kCheckpointMagic || record.identity != super.identity ||
      !has_valid_checksum(bytes_of(record))) {
    return std::nullopt;
  }
  const Totals& totals = record.totals;
  const bool sane = record.generation > 0 && record.generation < UINT32_MAX &&
                    totals.segments > 0 && totals.segments <= totals.segment_sectors &&
                    totals.segment_sectors <= super.volume_sectors &&
                    totals.capacity_blocks <= totals.segment_sectors / kSectorsPerBlock &&
                    totals.empty_blocks <= totals.capacity_blocks &&
                    totals.longest_segment_sectors >= kSectorsPerBlock &&
                    totals.longest_segment_sectors <= kMaxSegmentBytes / kSectorBytes;
  return sane ? std::optional(record) : std::nullopt;
}

}  // namespace tracklfs::lfs
