#include "lfs/format/summary.hpp"

#include "lfs/format/checksum.hpp"

namespace tracklfs::lfs {
namespace {

constexpr std::array<char, 8> kSummaryMagic{'L', 'F', 'S', 'p', 'i', 'e', 'c', 'e'};

struct SummaryHeader {
  std::array<char, 8> magic;
  le64 identity;
  le64 sequence;
  le64 start;
  le32 partial_sectors;
  le32 summary_sectors;
  le32 blocks;
  le32 generation;
  le32 sectors_before;  // in its segment
  le32 segment_sectors;
  std::array<std::byte, 4> spare;
};
static_assert(sizeof(SummaryHeader) == 60);

struct SummaryEntry {
  static constexpr uint8_t kForwarded = 0x80;  // in stored_sectors: `incarnation` holds the birth
  // As the level: `index` holds the number of a cluster's span, and above it the members.
  static constexpr unsigned kCluster = 15;
  static constexpr unsigned kMembersShift = 48;

  le48 inode;
  le8 tree_and_level;
  le8 stored_sectors;
  le32 incarnation;
  le64 index;
};
static_assert(sizeof(SummaryEntry) == 20);

uint64_t summary_bytes(uint64_t blocks) {
  return sizeof(SummaryHeader) + blocks * sizeof(SummaryEntry) + sizeof(le32);
}

size_t summary_entry_offset(size_t slot) {
  return sizeof(SummaryHeader) + slot * sizeof(SummaryEntry);
}

}  // namespace

uint64_t summary_sectors_for(uint64_t room_sectors, const Superblock& super) {
  const uint64_t bytes = summary_bytes(room_sectors / kSectorsPerBlock);
  return round_up(bytes, super.write_unit_bytes) / kSectorBytes;
}

uint64_t blocks_fitting(uint64_t room_sectors, const Superblock& super) {
  const uint64_t summary = summary_sectors_for(room_sectors, super);
  return room_sectors > summary ? (room_sectors - summary) / kSectorsPerBlock : 0;
}

uint64_t entries_fitting(uint64_t summary_sectors) {
  return (summary_sectors * kSectorBytes - summary_bytes(0)) / sizeof(SummaryEntry);
}

void write_summary(const Summary& summary, const Superblock& super, MutableBytes out) {
  out = out.first(summary.summary_sectors * kSectorBytes);
  zero_bytes(out);
  edit_as<SummaryHeader>(out) = {
      .magic = kSummaryMagic,
      .identity = super.identity,
      .sequence = summary.sequence,
      .start = summary.partial.start.value,
      .partial_sectors = static_cast<uint32_t>(summary.partial.sectors),
      .summary_sectors = static_cast<uint32_t>(summary.summary_sectors),
      .blocks = static_cast<uint32_t>(summary.entries.size()),
      .generation = summary.generation,
      .sectors_before = static_cast<uint32_t>(summary.partial.start - summary.segment.start),
      .segment_sectors = static_cast<uint32_t>(summary.segment.sectors)};
  for (size_t slot = 0; slot < summary.entries.size(); ++slot) {
    const auto& [owner, extent, birth, members] = summary.entries[slot];
    const unsigned level = members.any() ? SummaryEntry::kCluster : owner.level;
    edit_as<SummaryEntry>(out.subspan(summary_entry_offset(slot))) = {
        .inode = owner.inode.value,
        .tree_and_level = static_cast<uint8_t>(static_cast<unsigned>(owner.tree) << 4 | level),
        .stored_sectors =
            static_cast<uint8_t>(extent.sectors | (birth != 0 ? SummaryEntry::kForwarded : 0U)),
        .incarnation = birth != 0 ? birth : owner.incarnation,
        .index = members.any() ? owner.index.value / kClusterBlocks |
                                     uint64_t{members.to_ulong()} << SummaryEntry::kMembersShift
                               : owner.index.value};
  }
  set_checksum(out);
}

std::optional<Summary> parse_summary(Bytes bytes, Extent room, const Superblock& super) {
  if (bytes.size() < sizeof(SummaryHeader)) {
    return std::nullopt;
  }
  const auto& header = view_as<SummaryHeader>(bytes);
  const uint64_t length = header.summary_sectors * kSectorBytes;
  const bool intact = header.magic == kSummaryMagic && header.identity == super.identity &&
                      header.start == room.start.value && header.partial_sectors <= room.sectors &&
                      header.sectors_before <= room.start.value &&
                      summary_bytes(header.blocks) <= length && length <= bytes.size() &&
                      has_valid_checksum(bytes.first(length));
  if (!intact) {
    return std::nullopt;
  }
  Summary summary{{room.start, header.partial_sectors},
                  header.summary_sectors,
                  header.sequence,
                  header.generation};
  summary.segment = {room.start - header.sectors_before, header.segment_sectors};
  summary.entries.reserve(header.blocks);
  for (size_t slot = 0; slot < header.blocks; ++slot) {
    const auto& entry = view_as<SummaryEntry>(bytes.subspan(summary_entry_offset(slot)));
    const bool forwarded = (entry.stored_sectors & SummaryEntry::kForwarded) != 0;
    summary.add({.tree = static_cast<TreeKind>(entry.tree_and_level >> 4),
                 .inode = {entry.inode},
                 .incarnation = forwarded ? 0 : entry.incarnation.value(),
                 .level = entry.tree_and_level & 0xfU,
                 .index = {entry.index}},
                entry.stored_sectors % SummaryEntry::kForwarded);
    Summary::Entry& added = summary.entries.back();
    added.forwarded_birth = forwarded ? entry.incarnation.value() : 0;
    if (added.owner.level == SummaryEntry::kCluster) {
      added.members = entry.index >> SummaryEntry::kMembersShift;
      added.owner.level = 0;
      added.owner.index = {entry.index % (uint64_t{1} << SummaryEntry::kMembersShift) *
                           kClusterBlocks};
    }
  }
  return summary.blocks_end() <= summary.partial.end() ? std::optional(std::move(summary))
                                                       : std::nullopt;
}

}  // namespace tracklfs::lfs
