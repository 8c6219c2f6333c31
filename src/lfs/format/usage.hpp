// The IFILE: the segment usage table, and an index with one small entry for each of its pages.
#pragma once

#include "lfs/format/pointer.hpp"

namespace tracklfs::lfs {

// A segment with nothing live is free once checkpoint `emptied` is complete.
struct SegmentEntry {
  static constexpr uint8_t kAligned = 1;  // exactly one track
  static constexpr uint8_t kStuck = 2;    // holds damage that the cleaner cannot move
  static constexpr uint8_t kCopy = 4;     // the second of a pair, which no pointer leads to

  le48 start;
  le8 flags;
  le8 temperature;  // the log head that wrote it
  le32 sectors;
  le32 live_sectors;
  le32 written;  // the generation in which it last took a block
  le32 emptied;
  le48 twin;  // where the other segment of its pair starts, or 0. Stale in an empty segment.
  // What packed blocks cost it beyond their length: further summaries, and an end that the next did
  // not fit. They would cost as much elsewhere, so cleaning does not gain it.
  le16 overhead_sectors;

  Extent extent() const { return {Sector{start}, sectors}; }
  bool is_empty() const { return live_sectors == 0; }
  bool is_aligned() const { return (flags & kAligned) != 0; }
  bool is_stuck() const { return (flags & kStuck) != 0; }
  // The two of a pair hold the same bytes, and have the same live count.
  bool is_paired() const { return twin != 0 && !is_empty(); }
  bool is_original() const { return is_paired() && (flags & kCopy) == 0; }
  bool is_copy() const { return is_paired() && (flags & kCopy) != 0; }
  Sector twin_of(Sector sector) const { return Sector{twin} + (sector - Sector{start}); }
  void set_twin(Sector other, bool as_copy) {
    twin = other.value;
    flags = static_cast<uint8_t>(as_copy ? flags | kCopy : flags & ~kCopy);
  }
  double utilisation() const { return ratio(live_sectors.value(), sectors.value()); }
  // The same, for choosing victims.
  uint64_t occupied_sectors() const { return uint64_t{live_sectors} + overhead_sectors; }
  double occupancy() const { return ratio(occupied_sectors(), sectors.value()); }
};
static_assert(sizeof(SegmentEntry) == 32);

inline constexpr size_t kSegmentsPerPage = 127;

// Page n lists, in order, the segments that start in the nth range of Superblock::page_sectors.
struct UsagePage {
  le32 count;
  std::array<std::byte, 28> spare;
  std::array<SegmentEntry, kSegmentsPerPage> entries;

  std::span<const SegmentEntry> segments() const { return std::span(entries).first(count); }
};
static_assert(sizeof(UsagePage) == kBlockBytes);

struct UsageIndexEntry {
  static constexpr double kFull = 65535;

  le8 empty_segments;
  le8 unaligned_segments;
  // Over the segments that cleaning would gain from.
  le8 cleanable_segments;
  le16 min_utilisation;  // in parts of kFull
  le32 oldest;           // the earliest `written`
  std::array<std::byte, 7> spare;

  bool operator==(const UsageIndexEntry&) const = default;
};
static_assert(sizeof(UsageIndexEntry) == 16);

inline constexpr uint64_t kIndexEntriesPerBlock = kBlockBytes / sizeof(UsageIndexEntry);

// The root of a subtree that no file holds any more, and whose blocks are yet to be freed.
struct DeferredFree {
  static constexpr uint8_t kInodes = 1;    // a part of an inode table: the inodes' blocks go too
  static constexpr uint8_t kMetadata = 2;  // its level 0 is no file data. Set only with a death.

  Pointer pointer;
  le8 level;
  le8 flags;
  le32 death;        // the generation in which it was cut off; 0 if no snapshot can hold any of it
  le32 kept_births;  // after a rollback, blocks born by this generation are live again
  le48 held_blocks;  // how many of its blocks count as held meanwhile

  bool has_inodes() const { return (flags & kInodes) != 0; }
  bool is_well_formed() const {
    return pointer.is_stored() && (level > 0 || has_inodes()) && level <= kMaxLevel;
  }
};
static_assert(sizeof(DeferredFree) == 32);

inline constexpr uint64_t kDeferredFreesPerBlock = kBlockBytes / sizeof(DeferredFree);

}  // namespace tracklfs::lfs
