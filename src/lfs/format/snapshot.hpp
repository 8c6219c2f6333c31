// Snapshots, and the two tables that let them share blocks with the live files.
#pragma once

#include <string>

#include "base/uuid.hpp"
#include "lfs/format/pointer.hpp"

namespace tracklfs::lfs {

inline constexpr size_t kMaxSnapshots = 4095;
inline constexpr size_t kMaxSnapshotNameBytes = 128;

// Tells apart the inodes of different snapshots. 0 stands for the live files.
using SnapshotNumber = uint16_t;
inline constexpr SnapshotNumber kMaxSnapshotNumber = UINT16_MAX - 1;

struct SnapshotRecord {
  enum class State : uint8_t {
    kFree = 0,
    kKept = 1,
    kReceiveBase = 2,  // what the files return to unless a receive completes
    kDeleted = 3,      // its held list is still to be passed on, or freed
    kSuperseded = 4,   // a rollback has made the blocks in its held list live again
  };
  static constexpr uint8_t kAutomatic = 1;  // pruning may delete it

  State state;
  le8 flags;
  le16 number;
  le32 generation;  // the checkpoint whose files it keeps
  Uuid identity;    // the same in every copy that was sent
  le64s created_seconds;
  std::array<char, kMaxSnapshotNameBytes> name;  // padded with zeros

  // As in Totals, but of its files alone.
  le64 data_blocks;
  le64 metadata_blocks;
  le64 inodes;
  le64 orphans;

  WideRoot inode_table;
  WideRoot inode_bitmap;
  WideRoot orphans_bitmap;

  le64s saved_bytes;  // as in the checkpoint record
  std::array<std::byte, 93> spare;

  bool has_files() const { return state == State::kKept || state == State::kReceiveBase; }
  bool is_automatic() const { return (flags & kAutomatic) != 0; }
  std::string_view name_text() const { return {name.data(), strnlen(name.data(), name.size())}; }
};
static_assert(sizeof(SnapshotRecord) == 680);

inline constexpr size_t kSnapshotsPerBlock = kBlockBytes / sizeof(SnapshotRecord);
using SnapshotBlock = std::array<SnapshotRecord, kSnapshotsPerBlock>;

// What the checkpoint record says of snapshots. All zeros on a volume that never had one.
struct SnapshotTotals {
  // Blocks that are dead to the live files, and kept for snapshots or yet to be judged. Those of a
  // kind that has twins count twice.
  le64 held_blocks;
  le32 forwarded_through;  // no block that was born later has a forward
  le16 last_number;
  le16 held_shortfall;  // packed blocks leave the last of the held blocks this many bytes short
  std::array<std::byte, 16> spare;

  uint64_t held_bytes() const { return charge_of_blocks(held_blocks, held_shortfall); }
  void set_held_bytes(uint64_t bytes) {
    held_blocks = divide_up(bytes, kBlockBytes);
    held_shortfall = static_cast<uint16_t>(held_blocks * kBlockBytes - bytes);
  }
};
static_assert(sizeof(SnapshotTotals) == 32);

// The blocks of the snapshot table, the run lists and the forwarding table have this birth. They
// are never shared, and finding them needs no table.
inline constexpr Generation kBirthOfSnapshotTables = 0;

// A pointer to a shared block cannot be changed, so its birth and address are the block's name for
// good, wherever the block goes.
struct BlockName {
  Generation birth = 0;
  Sector address;

  static BlockName of(const Pointer& pointer) { return {pointer.birth, pointer.sector()}; }
  auto operator<=>(const BlockName&) const = default;
};

// Blocks or clusters of one birth and length, whose names are adjacent.
struct BlockRun {
  le48 address;
  le8 stored_sectors;
  le8 blocks;
  le32 birth;
  le8 twinned;  // 1 for a kind of block that has twins
  std::array<std::byte, 3> spare;

  static BlockRun of(BlockName name, uint64_t stored_sectors, bool twinned) {
    return {name.address.value, static_cast<uint8_t>(stored_sectors), 1, name.birth,
            static_cast<uint8_t>(twinned)};
  }
  // What it adds to SnapshotTotals::held_bytes().
  uint64_t charge() const {
    return blocks * charge_of_sectors(stored_sectors) * (twinned != 0 ? 2 : 1);
  }
  bool has_valid_length() const {
    return stored_sectors > 0 && stored_sectors <= kMaxStoredSectors;
  }
  BlockName name(uint64_t block) const { return {birth, Sector{address} + block * stored_sectors}; }
};
static_assert(sizeof(BlockRun) == 16);

// A block of a list of runs. The newest block of list n is block n of the table.
struct RunListBlock {
  le16 count;
  le48 older;  // the block that holds the list's earlier runs, or 0
  std::array<std::byte, 8> spare;
  std::array<BlockRun, 255> runs;
};
static_assert(sizeof(RunListBlock) == kBlockBytes);

// In a leaf, `target` is where the named block lies now. Above, it is the child that holds the
// names from this one on; the first entry of such a node takes all earlier names too.
struct Forward {
  le32 birth;
  le48 address;
  le48 target;

  static Forward of(BlockName name, uint64_t target) {
    return {name.birth, name.address.value, target};
  }
  BlockName name() const { return {birth, Sector{address}}; }
};
static_assert(sizeof(Forward) == 16);

// The target of a block that fsck.lfs has given up. It takes no space, and reading it fails.
inline constexpr Sector kGivenUp{0};

// A node of the forwarding table, a B+ tree whose root is block 0.
struct ForwardNode {
  le16 count;
  le8 height;  // 0 for a leaf
  std::array<std::byte, 13> spare;
  std::array<Forward, 255> entries;

  std::span<const Forward> used() const { return std::span(entries).first(count); }
};
static_assert(sizeof(ForwardNode) == kBlockBytes);

}  // namespace tracklfs::lfs
