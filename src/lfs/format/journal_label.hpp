// The bytes of a journal device: a label, two mount stamps, and the journal's region.
#pragma once

#include <optional>

#include "lfs/format/superblock.hpp"

namespace tracklfs::lfs {

inline constexpr std::array<char, 8> kJournalLabelMagic{'L', 'F', 'S', 'j', 'r', 'n', 'a', 'l'};
inline constexpr std::array<char, 8> kMountStampMagic{'L', 'F', 'S', 's', 't', 'a', 'm', 'p'};

inline constexpr Sector kJournalLabelSector{0};
inline constexpr std::array<Sector, 2> kMountStampSectors{sector_at(64 * kKiB),
                                                          sector_at(128 * kKiB)};

// Says whose journal the device holds, and where. It is written once, so no power cut can tear it.
struct JournalLabel {
  std::array<char, 8> magic;
  Uuid volume_uuid;
  le64 volume_identity;
  le64 identity;  // random; the superblock repeats it for as long as the volume uses this device
  le64 journal_start;
  le64 journal_sectors;
  le32 write_unit_bytes;

  std::array<std::byte, 396> unused;
  device::InUseMark mark;
  std::array<std::byte, 3580> spare;
  le32 checksum;

  journal::JournalRegion journal_region() const {
    return {{Sector{journal_start}, journal_sectors}, write_unit_bytes, volume_identity};
  }
};
static_assert(sizeof(JournalLabel) == kBlockBytes);
static_assert(offsetof(JournalLabel, mark) == device::InUseMark::kOffset);

// Names a mount whose commits the device holds, which tells it from an older copy of itself.
struct MountStamp {
  std::array<char, 8> magic;
  le64 identity;  // the label's
  le64 nonce;

  std::array<std::byte, 4068> spare;
  le32 checksum;
};
static_assert(sizeof(MountStamp) == kBlockBytes);

// None unless `block` is an intact one.
std::optional<JournalLabel> parse_journal_label(Bytes block);
std::optional<MountStamp> parse_mount_stamp(Bytes block, const JournalLabel& label);

}  // namespace tracklfs::lfs
