// The checkpoint record: the roots of everything, and where the journal takes over.
#pragma once

#include <optional>

#include "lfs/format/pointer.hpp"
#include "lfs/format/scrub_history.hpp"
#include "lfs/format/snapshot.hpp"
#include "lfs/format/superblock.hpp"

namespace tracklfs::lfs {

inline constexpr std::array<char, 8> kCheckpointMagic{'L', 'F', 'S', 'c', 'h', 'e', 'c', 'k'};

struct Totals {
  le64 data_blocks;      // of regular files, stored or reserved
  le64 metadata_blocks;  // all others. Neither counts the deferred frees.
  le64 inodes;
  le64 orphans;
  le64 deferred_free_entries;
  le64 next_inode;  // where the search for a free one resumes
  le32 next_incarnation;

  // Sums over the usage table.
  le32 longest_segment_sectors;
  le64 segments;
  le64 segment_sectors;
  le64 aligned_sectors;
  le64 capacity_blocks;
  le64 empty_blocks;  // the capacity of segments with nothing live
  le64 live_sectors;
};
static_assert(sizeof(Totals) == 104);

// Bytes and times since mklfs.
struct TransferTotals {
  le64 user_bytes;
  le64 data_bytes;
  le64 metadata_bytes;  // summaries and checkpoint records included
  le64 padding_bytes;
  le64 journal_bytes;
  le64 cleaner_read_bytes;
  le64 cleaner_written_bytes;
  le64 migrated_bytes;  // the part of cleaner_written_bytes that moved for the fast band
  le64 cleaned_segments;
  le64 transfer_nanoseconds;  // what segment writes and the cleaner's reads took
  le64 ideal_nanoseconds;     // what they would take at the media rate
  le64 unrated_bytes;         // those of them for which the streaming rate stood in
};
static_assert(sizeof(TransferTotals) == 96);

// Release 0.1 counted neither, so on its volumes both begin later.
struct BusyTotals {
  le64 busy_nanoseconds;        // what transfers, commits and checkpoint records took
  le64 ideal_data_nanoseconds;  // what data_bytes would take at the media rate
};

struct CostTotals : TransferTotals, BusyTotals {};

// Since mklfs, or since the administrator cleared them.
struct DriveErrorCounts {
  le64 read_errors;
  le64 repaired_blocks;
};

struct CheckpointRecord {
  std::array<char, 8> magic;
  le64 identity;
  le32 generation;
  le32 clean;  // 1 if the journal holds nothing after this
  le64s written_seconds;
  le64 log_copy;  // the sector of this record's copy in the log, which counts as live
  le64 next_partial_sequence;

  le64 last_record;  // the number of the last journal record that this checkpoint includes
  le64 journal_nonce;
  le64 journal_sequence;
  le32 journal_checksum;

  le32 damaged_blocks;  // met since fsck.lfs or a scrub last found none

  Totals totals;
  TransferTotals cost;

  WideRoot inode_table;
  WideRoot inode_bitmap;
  WideRoot orphans;
  WideRoot deferred_frees;
  WideRoot usage_table;
  WideRoot usage_index;

  SnapshotTotals snapshots;
  WideRoot snapshot_table;
  WideRoot run_lists;
  WideRoot forwards;

  std::array<std::byte, 2511> spare;
  le64s saved_bytes;  // by the packed ones among Totals::data_blocks; see BlockCounts
  BusyTotals busy;
  ScrubHistory scrubs;
  le32 all_twinned;  // 1 if no metadata that should have a twin was written without one
  DriveErrorCounts drive_errors;
  le32 checksum;

  journal::JournalPosition journal_position() const {
    return {journal_nonce, journal_sequence, journal_checksum};
  }
  // What the live files' data is charged.
  uint64_t data_bytes() const { return charge_of_blocks(totals.data_blocks, saved_bytes); }
  // Null for a kind that has no root here.
  WideRoot* root_of(TreeKind kind);
  const WideRoot* root_of(TreeKind kind) const {
    return const_cast<CheckpointRecord*>(this)->root_of(kind);
  }
  // Whether the root that has this very `level` is that of one of kUnversionedTrees.
  bool is_unversioned_root(const le8& level) const;
  Extent log_copy_extent() const { return {Sector{log_copy}, kSectorsPerBlock}; }
};
static_assert(sizeof(CheckpointRecord) == kBlockBytes);

// None unless `block` is an intact checkpoint record of this volume.
std::optional<CheckpointRecord> parse_checkpoint(Bytes block, const Superblock& super);

}  // namespace tracklfs::lfs
