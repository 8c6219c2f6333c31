// Block pointers, and the radix trees that are made of them.
#pragma once

#include <algorithm>
#include <array>
#include <bitset>

#include "base/bytes.hpp"
#include "base/units.hpp"

namespace tracklfs::lfs {

using Block = std::array<std::byte, kBlockBytes>;

// Checkpoints are numbered from 1. Whatever changes belongs to the one that is still to come.
using Generation = uint32_t;

// The usage table says where twins lie, so it needs another way to find its own. In its pointers,
// a birth with this bit is no generation: the other bits are the lowest of the twin's address.
inline constexpr uint32_t kBirthIsTwin = uint32_t{1} << 31;

// File data is compressed in clusters: neighbours within an aligned span of this many blocks. Each
// of them has the same pointer, and the cluster lives until the last of those is replaced. So an
// overwrite never has to read it.
inline constexpr uint64_t kClusterBlocks = 16;
inline constexpr uint64_t kMaxStoredSectors = 127;
// Some of the blocks in such a span.
using Members = std::bitset<kClusterBlocks>;

constexpr BlockIndex cluster_start(BlockIndex index) {
  return {round_down(index.value, kClusterBlocks)};
}

// The bytes of logical space that stored sectors take. Only one entry for each block's worth is
// provided for in the summaries and the snapshots' tables, so anything shorter pays for its own.
inline constexpr uint64_t kChargeUnitBytes = 128;
constexpr uint64_t charge_of_sectors(uint64_t sectors) {
  return sectors * kSectorBytes + (sectors < kSectorsPerBlock ? kChargeUnitBytes : 0);
}

struct Pointer {
  enum class Kind : uint8_t {
    kHole = 0,
    kStored = 1,
    kReserved = 2,    // reads as zeros, and counts as used space
    kLost = 3,        // given up by fsck.lfs, with all that was under it: reads fail
    kShort = 4,       // file data without the sectors of zeros at its end
    kCompressed = 5,  // file data in a cluster
    kDirty = 255,     // never on disk: names a block in memory
  };

  le48 address;
  Kind kind;
  le8 stored_sectors;
  le32 checksum;
  le32 birth;  // the generation in which the contents were written; moving file data keeps it

  bool is_hole() const { return kind == Kind::kHole; }
  bool is_stored() const { return kind == Kind::kStored || is_packed(); }
  bool is_packed() const { return kind == Kind::kShort || is_compressed(); }
  bool is_compressed() const { return kind == Kind::kCompressed; }
  bool is_lost() const { return kind == Kind::kLost; }
  bool is_dirty() const { return kind == Kind::kDirty; }
  bool has_contents() const { return !is_hole() && kind != Kind::kReserved; }
  // As recorded. To read the block, ask Transaction::locate() where it is.
  Sector sector() const { return {address}; }
  Extent extent() const { return {sector(), stored_sectors}; }
  bool operator==(const Pointer&) const = default;

  static Pointer reserved() { return {0, Kind::kReserved, 0, 0, 0}; }
  static Pointer lost() { return {0, Kind::kLost, 0, 0, 0}; }
  static Pointer stored(Extent extent, uint32_t checksum, Generation birth,
                        Kind kind = Kind::kStored) {
    return {extent.start.value, kind, static_cast<uint8_t>(extent.sectors), checksum, birth};
  }
};
static_assert(sizeof(Pointer) == 16);

// Where a block's stored bytes lie, and how to tell that they are the right ones.
struct Location {
  Extent extent;  // empty for a block that is not stored
  uint32_t checksum = 0;
  Pointer::Kind kind = Pointer::Kind::kStored;

  // As recorded, which is where it lies unless it has a forward.
  static Location of(const Pointer& pointer) {
    return {pointer.extent(), pointer.checksum, pointer.kind};
  }
  Sector start() const { return extent.start; }
  bool is_packed() const { return Pointer{.kind = kind}.is_packed(); }
  bool has_valid_length() const {
    if (!is_packed()) {
      return extent.sectors == kSectorsPerBlock;
    }
    return extent.sectors > 0 &&
           extent.sectors <=
               (kind == Pointer::Kind::kShort ? kSectorsPerBlock - 1 : kMaxStoredSectors);
  }
  bool is_block_in(Extent area) const { return has_valid_length() && area.contains(extent); }
  bool operator==(const Location&) const = default;
};

// What lies under some entries of a tree.
struct BlockCounts {
  uint64_t blocks = 0;  // stored or reserved, at level 0
  uint64_t index_nodes = 0;
  // How much less than their length packed blocks are charged. A cluster that has lost most of its
  // blocks may be charged more.
  int64_t saved_bytes = 0;

  BlockCounts& operator+=(const BlockCounts& other) {
    return *this = {blocks + other.blocks, index_nodes + other.index_nodes,
                    saved_bytes + other.saved_bytes};
  }
  BlockCounts operator-() const { return {0 - blocks, 0 - index_nodes, -saved_bytes}; }
  bool operator==(const BlockCounts&) const = default;
};

// What `blocks` are charged, in bytes.
constexpr uint64_t charge_of_blocks(uint64_t blocks, int64_t saved_bytes) {
  return blocks * kBlockBytes - static_cast<uint64_t>(saved_bytes);
}

// Points to an index node. With the counts, a subtree can be detached without reading it.
struct Branch {
  Pointer pointer;
  le48 blocks;
  le16 saved_low;    // with saved_high, a signed number of kChargeUnitBytes
  le32 index_nodes;  // this one included
  le32 saved_high;

  static Branch of(const Pointer& pointer, const BlockCounts& counts) {
    const int64_t saved = counts.saved_bytes / int64_t{kChargeUnitBytes};
    return {pointer, counts.blocks, static_cast<uint16_t>(saved),
            static_cast<uint32_t>(counts.index_nodes), static_cast<uint32_t>(saved >> 16)};
  }
  BlockCounts counts() const {
    const int64_t saved = int64_t{static_cast<int32_t>(saved_high.value())} << 16 | saved_low;
    return {blocks, index_nodes, saved * int64_t{kChargeUnitBytes}};
  }
  void add(BlockCounts added) { *this = of(pointer, added += counts()); }
};
static_assert(sizeof(Branch) == 32);

// Level 0 is a file's own blocks. A node of level 1 holds Pointers, and higher ones Branches.
inline constexpr unsigned kMaxLevel = 8;

// How many blocks lie under a node of `level`.
constexpr uint64_t blocks_under(unsigned level) {
  return level == 0 ? 1 : uint64_t{256} << (7 * (level - 1));
}
static_assert(blocks_under(1) == kBlockBytes / sizeof(Pointer));
static_assert(blocks_under(2) / blocks_under(1) == kBlockBytes / sizeof(Branch));

// The entries of a root or an index node. They point to nodes of `level`.
template <typename Byte>
struct BasicEntries {
  template <typename T>
  using Element = std::conditional_t<std::is_const_v<Byte>, const T, T>;

  std::span<Byte> bytes;
  unsigned level = 0;

  size_t stride() const { return level == 0 ? sizeof(Pointer) : sizeof(Branch); }
  size_t size() const { return bytes.size() / stride(); }
  uint64_t blocks_each() const { return blocks_under(level); }
  uint64_t reach() const { return size() * blocks_each(); }
  Element<Pointer>& pointer(size_t slot) const {
    return *reinterpret_cast<Element<Pointer>*>(&bytes[slot * stride()]);
  }
  Element<Branch>& branch(size_t slot) const {
    return *reinterpret_cast<Element<Branch>*>(&bytes[slot * stride()]);
  }
  // The slots of its cluster's span that lead to the same stored bytes as `slot`, itself included.
  Members sharers(size_t slot) const {
    Members members;
    members.set(slot % kClusterBlocks);
    if (level == 0 && pointer(slot).is_compressed()) {
      const size_t first = round_down(slot, kClusterBlocks);
      for (size_t other = first; other < std::min(first + kClusterBlocks, size()); ++other) {
        members[other - first] = pointer(other) == pointer(slot);
      }
    }
    return members;
  }
  // Whether an earlier slot is among those. A walk passes over it, to meet each cluster once.
  bool repeats(size_t slot) const {
    if (level == 0 && pointer(slot).is_compressed()) {
      for (size_t other = slot; other % kClusterBlocks != 0; --other) {
        if (pointer(other - 1) == pointer(slot)) {
          return true;
        }
      }
    }
    return false;
  }
};
using Entries = BasicEntries<const std::byte>;
using MutableEntries = BasicEntries<std::byte>;

// Calls visit(index) for the `members` of the span that `any` lies in.
template <typename Visit>
void for_each_member(BlockIndex any, Members members, const Visit& visit) {
  for (size_t place = 0; place < members.size(); ++place) {
    if (members[place]) {
      visit(cluster_start(any) + place);
    }
  }
}

// A root at this level holds the first bytes of its file instead of entries.
inline constexpr uint8_t kInlineLevel = 255;

template <size_t kBytes>
struct TreeRoot {
  le8 level;
  std::array<std::byte, kBytes> bytes;

  bool is_inline() const { return level == kInlineLevel; }
};
using WideRoot = TreeRoot<128>;
using NarrowRoot = TreeRoot<32>;

enum class TreeKind : uint8_t {
  kNone = 0,  // a block that was never used
  kContents = 1,
  kXattrs = 2,
  kInodeTable = 3,
  kInodeBitmap = 4,
  kOrphans = 5,
  kDeferredFrees = 6,
  kUsageTable = 7,
  kUsageIndex = 8,
  kCheckpoint = 9,  // no tree: the log's copy of a checkpoint record
  kSnapshotTable = 10,
  kRunLists = 11,
  kForwards = 12,
};

// The volume's own tables, which exist only in their present version. Snapshots share the others.
inline constexpr std::array kUnversionedTrees{TreeKind::kDeferredFrees, TreeKind::kUsageTable,
                                              TreeKind::kUsageIndex,    TreeKind::kSnapshotTable,
                                              TreeKind::kRunLists,      TreeKind::kForwards};

// A block's place in the file system.
struct Owner {
  TreeKind tree = TreeKind::kNone;
  InodeNumber inode;  // of kContents and kXattrs
  uint32_t incarnation = 0;
  unsigned level = 0;
  BlockIndex index;  // the first block under it

  bool belongs_to_inode() const { return tree == TreeKind::kContents || tree == TreeKind::kXattrs; }
  auto operator<=>(const Owner&) const = default;
};

}  // namespace tracklfs::lfs
