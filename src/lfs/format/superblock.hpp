// The superblock: what mklfs decided.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/units.hpp"
#include "base/uuid.hpp"
#include "device/in_use_mark.hpp"
#include "journal/journal.hpp"

namespace tracklfs::lfs {

inline constexpr uint32_t kFormatVersion = 1;
inline constexpr std::array<char, 8> kSuperblockMagic{'t', 'r', 'a', 'c', 'k', 'L', 'F', 'S'};

inline constexpr std::array<Sector, 2> kSuperblockSectors{sector_at(0), sector_at(2 * kMiB)};
inline constexpr std::array<Sector, 2> kCheckpointSectors{sector_at(64 * kKiB),
                                                          sector_at(2 * kMiB + 64 * kKiB)};
// The journal begins here, or at the next track.
inline constexpr Sector kFixedAreaEnd = sector_at(2 * kMiB + 128 * kKiB);

inline constexpr uint64_t kMinJournalBytes = 2 * kMiB;
inline constexpr uint64_t kMaxJournalBytes = 256 * kMiB;
inline constexpr uint64_t kMinSegmentBytes = 32 * kKiB;
inline constexpr uint64_t kMaxSegmentBytes = 64 * kMiB;
inline constexpr uint64_t kMaxVolumeSectors = uint64_t{1} << 48;

// Incompatible features.
inline constexpr uint64_t kFeatureArray = 1;
inline constexpr uint64_t kFeatureSatellites = 8;
inline constexpr uint64_t kFeatureJournalDevice = 16;
inline constexpr uint64_t kFeatureSnapshots = 64;
inline constexpr uint64_t kFeatureFileFlags = 1024;
inline constexpr uint64_t kFeatureWhiteouts = 2048;
inline constexpr uint64_t kFeatureCompression = 4096;
inline constexpr uint64_t kFeaturePackedXattrs = 16384;
inline constexpr uint64_t kKnownIncompatibleFeatures =
    kFeatureArray | kFeatureSatellites | kFeatureJournalDevice | kFeatureSnapshots |
    kFeatureFileFlags | kFeatureWhiteouts | kFeatureCompression | kFeaturePackedXattrs;

// Read-only features.
inline constexpr uint64_t kFeatureTwins = 2;
inline constexpr uint64_t kFeatureFarSuperblocks = 4;
inline constexpr uint64_t kKnownReadOnlyFeatures = kFeatureTwins | kFeatureFarSuperblocks;

// Compatible features.
inline constexpr uint64_t kFeatureBirthTimes = 256;
inline constexpr uint64_t kFeatureMayPackXattrs =
    512;  // the next attribute sets kFeaturePackedXattrs

// The size and features of a volume, which may change while it is open. So its parts do not look
// at those in the superblock that it was opened with.
struct Shape {
  uint64_t compatible_features = 0;
  uint64_t read_only_features = 0;
  uint64_t incompatible_features = 0;
  uint64_t volume_sectors = 0;
  Extent segment_area;
  uint64_t usage_pages = 0;

  bool has_twins() const { return (read_only_features & kFeatureTwins) != 0; }
  bool has_compression() const { return (incompatible_features & kFeatureCompression) != 0; }
};

struct Superblock {
  std::array<char, 8> magic;
  le32 version;
  le32 write_unit_bytes;     // writes align to it; at least the physical sector
  le64 compatible_features;  // unknown ones are ignored
  le64 read_only_features;   // unknown ones allow only reading
  le64 incompatible_features;
  Uuid uuid;
  std::array<char, 64> label;  // padded with zeros
  le64 identity;               // random; marks this volume's summaries, checkpoints and commits
  le64 hash_seed;
  le64s created_seconds;
  le64 volume_sectors;
  le64 journal_start;
  le64 journal_sectors;
  le64 page_sectors;  // the addresses that each page of the usage table covers
  le32 write_granule_bytes;
  le32 fixed_segment_sectors;  // where tracks are unknown

  // For the write cost. Zero where unknown.
  le64 revolution_nanoseconds;
  le64 streaming_bytes_per_second;
  std::array<le32, 64> zone_track_sectors;  // in each 64th of the volume

  device::InUseMark mark;
  std::array<std::byte, 3572> spare;
  le64 journal_device_identity;  // as in its label
  le32 checksum;

  std::string label_text() const;
  std::string uuid_text() const;
  void set_label(std::string_view text);
  // The same superblock, for a volume of another size.
  Superblock resized(uint64_t sectors) const;
  // The volume's own, which lies idle while it has a journal device.
  journal::JournalRegion journal_region() const;
  bool has_journal_device() const { return (incompatible_features & kFeatureJournalDevice) != 0; }
  bool notes_birth_times() const { return (compatible_features & kFeatureBirthTimes) != 0; }
  bool may_pack_xattrs() const { return (compatible_features & kFeatureMayPackXattrs) != 0; }
  Shape shape() const;
  // Where its far copies lie: the first and the last possible place in the segment area.
  std::vector<Sector> far_sectors() const;
  // The journal's satellites. A volume that has become a mirror keeps their places, unused.
  std::vector<Extent> satellites() const;
  // What lies in the segment area at a fixed place. No segment overlaps these.
  std::vector<Extent> reserved_extents() const;
};
static_assert(sizeof(Superblock) == kBlockBytes);
static_assert(offsetof(Superblock, mark) == device::InUseMark::kOffset);

// The places in `range` at which any volume may keep a far copy. They are few, so that all can be
// searched, and depend on nothing that the superblock says.
std::vector<Sector> possible_far_sectors(Extent range);

// None unless `block` is an intact superblock. Throws if it is one that this release cannot open.
std::optional<Superblock> parse_superblock(Bytes block);

// Whether `block` is what a power cut leaves when it is changed to `intact`: in its shape, names or
// speeds, or by filling bytes that were spare.
bool is_torn_copy(Bytes block, const Superblock& intact);

}  // namespace tracklfs::lfs
