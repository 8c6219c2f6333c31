// Block pointers, and the radix trees that are made of them.
#pragma once

#include <array>

#include "base/bytes.hpp"
#include "base/units.hpp"

namespace tracklfs::lfs {

using Block = std::array<std::byte, kBlockBytes>;

// Checkpoints are numbered from 1. Whatever changes belongs to the one that is still to come.
using Generation = uint32_t;

// The usage table says where twins lie, so it needs another way to find its own. In its pointers,
// a birth with this bit is no generation: the other bits are the lowest of the twin's address.
inline constexpr uint32_t kBirthIsTwin = uint32_t{1} << 31;

struct Pointer {
  enum class Kind : uint8_t {
    kHole = 0,
    kStored = 1,
    kReserved = 2,  // reads as zeros, and counts as used space
    kLost = 3,      // given up by fsck.lfs, with all that was under it: reads fail
    kDirty = 255,   // never on disk: names a block in memory
  };

  le48 address;
  Kind kind;
  le8 stored_sectors;
  le32 checksum;
  le32 birth;  // the generation in which the contents were written; moving file data keeps it

  bool is_hole() const { return kind == Kind::kHole; }
  bool is_stored() const { return kind == Kind::kStored; }
  bool is_lost() const { return kind == Kind::kLost; }
  bool is_dirty() const { return kind == Kind::kDirty; }
  bool has_contents() const { return !is_hole() && kind != Kind::kReserved; }
  // As recorded. To read the block, ask Transaction::locate() where it is.
  Sector sector() const { return {address}; }
  Extent extent() const { return {sector(), stored_sectors}; }
  bool operator==(const Pointer&) const = default;

  static Pointer reserved() { return {0, Kind::kReserved, 0, 0, 0}; }
  static Pointer lost() { return {0, Kind::kLost, 0, 0, 0}; }
  static Pointer stored(Extent extent, uint32_t checksum, Generation birth) {
    return {extent.start.value, Kind::kStored, static_cast<uint8_t>(extent.sectors), checksum,
            birth};
  }
};
static_assert(sizeof(Pointer) == 16);

// Where a block's stored bytes lie, and how to tell that they are the right ones.
struct Location {
  Extent extent;  // empty for a block that is not stored
  uint32_t checksum = 0;

  Sector start() const { return extent.start; }
  // Every block is stored as it is, so any other length is damage.
  bool has_valid_length() const { return extent.sectors == kSectorsPerBlock; }
  bool is_block_in(Extent area) const { return has_valid_length() && area.contains(extent); }
  bool operator==(const Location&) const = default;
};

// Points to an index node. With the counts, a subtree can be detached without reading it.
struct Branch {
  Pointer pointer;
  le64 blocks;       // stored or reserved, at level 0
  le64 index_nodes;  // this one included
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
};
using Entries = BasicEntries<const std::byte>;
using MutableEntries = BasicEntries<std::byte>;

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
