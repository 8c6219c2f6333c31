#include "lfs/format/superblock.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>

#include "lfs/format/checksum.hpp"
#include "lfs/format/satellites.hpp"

namespace tracklfs::lfs {
namespace {

bool has_sane_layout(const Superblock& super) {
  const uint64_t unit = super.write_unit_bytes;
  const uint64_t granule = super.write_granule_bytes;
  const auto within = [](uint64_t sectors, uint64_t low_bytes, uint64_t high_bytes) {
    return sectors >= low_bytes / kSectorBytes && sectors <= high_bytes / kSectorBytes;
  };
  return std::has_single_bit(unit) && unit >= kSectorBytes && unit <= kBlockBytes &&
         granule >= unit && granule % unit == 0 && granule <= kMiB &&
         super.volume_sectors <= kMaxVolumeSectors &&
         within(super.journal_sectors, kMinJournalBytes, kMaxJournalBytes + kMaxSegmentBytes) &&
         within(super.fixed_segment_sectors, kMinSegmentBytes, kMaxSegmentBytes) &&
         within(super.page_sectors, kMinSegmentBytes, 128 * kMaxSegmentBytes) &&
         super.fixed_segment_sectors <= super.page_sectors &&
         super.journal_start >= kFixedAreaEnd.value && super.journal_start < super.volume_sectors &&
         super.journal_start + super.journal_sectors < super.volume_sectors &&
         (super.journal_start | super.journal_sectors) % (unit / kSectorBytes) == 0;
}

}  // namespace

std::string Superblock::label_text() const {
  return {label.data(), strnlen(label.data(), label.size())};
}

std::string Superblock::uuid_text() const {
  return format_uuid(uuid);
}

void Superblock::set_label(std::string_view text) {
  label = {};
  text.copy(label.data(), label.size());
}

Superblock Superblock::resized(uint64_t sectors) const {
  Superblock other = *this;
  other.volume_sectors = sectors;
  const uint64_t zones = zone_track_sectors.size();
  for (uint64_t zone = 0; zone < zones; ++zone) {
    const uint64_t middle = sectors / (2 * zones) * (2 * zone + 1);
    other.zone_track_sectors[zone] =
        middle < volume_sectors ? zone_track_sectors[middle * zones / volume_sectors].value() : 0;
  }
  return other;
}

journal::JournalRegion Superblock::journal_region() const {
  return {{Sector{journal_start}, journal_sectors},
          write_unit_bytes,
          identity,
          (incompatible_features & kFeatureArray) == 0 ? satellites() : std::vector<Extent>{}};
}

Shape Superblock::shape() const {
  const Sector start{journal_start + journal_sectors};
  return {.compatible_features = compatible_features,
          .read_only_features = read_only_features,
          .incompatible_features = incompatible_features,
          .volume_sectors = volume_sectors,
          .segment_area = {start, Sector{volume_sectors} - start},
          .usage_pages = divide_up(volume_sectors, page_sectors)};
}

std::vector<Sector> Superblock::far_sectors() const {
  if ((read_only_features & kFeatureFarSuperblocks) == 0) {
    return {};
  }
  const std::vector<Sector> places = possible_far_sectors(shape().segment_area);
  return places.size() > 2 ? std::vector{places.front(), places.back()} : places;
}

std::vector<Extent> Superblock::satellites() const {
  if ((incompatible_features & kFeatureSatellites) == 0) {
    return {};
  }
  return lay_out_satellites(shape().segment_area);
}

std::vector<Extent> Superblock::reserved_extents() const {
  std::vector<Extent> extents = satellites();
  for (const Sector place : far_sectors()) {
    extents.push_back({place, kSectorsPerBlock});
  }
  std::ranges::sort(extents);
  return extents;
}

std::vector<Sector> possible_far_sectors(Extent range) {
  // The step is the shortest segment area, and is kept up beyond the longest journal's end.
  static constexpr uint64_t kStep = 8 * kMiB / kSectorBytes;
  static constexpr uint64_t kDoublingFrom = 512 * kMiB / kSectorBytes;
  std::vector<Sector> places;
  for (Sector place{kStep}; place < range.end();
       place += place.value < kDoublingFrom ? kStep : place.value) {
    if (range.contains(Extent{place, kSectorsPerBlock})) {
      places.push_back(place);
    }
  }
  return places;
}

std::optional<Superblock> parse_superblock(Bytes block) {
  const auto& super = view_as<Superblock>(block);
  if (super.magic != kSuperblockMagic || !has_valid_checksum(bytes_of(super))) {
    return std::nullopt;
  }
  if (super.version != kFormatVersion) {
    fail(ENOTSUP,
         "the volume has format version {}, and this release knows only version {}; "
         "use a newer trackLFS",
         super.version.value(), kFormatVersion);
  }
  if (const uint64_t unknown = super.incompatible_features & ~kKnownIncompatibleFeatures;
      unknown != 0) {
    fail(ENOTSUP, "the volume uses the unknown incompatible feature {:#x}; use a newer trackLFS",
         unknown);
  }
  return has_sane_layout(super) ? std::optional(super) : std::nullopt;
}

bool is_torn_copy(Bytes block, const Superblock& intact) {
  Superblock torn = view_as<Superblock>(block);
  for (const auto field :
       {&Superblock::compatible_features, &Superblock::read_only_features,
        &Superblock::incompatible_features, &Superblock::volume_sectors,
        &Superblock::revolution_nanoseconds, &Superblock::streaming_bytes_per_second,
        &Superblock::journal_device_identity}) {
    torn.*field = intact.*field;
  }
  torn.uuid = intact.uuid;
  torn.label = intact.label;
  torn.zone_track_sectors = intact.zone_track_sectors;
  torn.checksum = intact.checksum;
  constexpr size_t kFirstSpare =
      offsetof(Superblock, zone_track_sectors) + sizeof(Superblock::zone_track_sectors);
  const auto is_old_or_new = [](std::byte found, std::byte wanted) {
    return found == wanted || found == std::byte{0};
  };
  return !has_valid_checksum(block.first(sizeof(Superblock))) &&
         std::ranges::equal(bytes_of(torn).first(kFirstSpare),
                            bytes_of(intact).first(kFirstSpare)) &&
         std::ranges::equal(bytes_of(torn), bytes_of(intact), is_old_or_new);
}

}  // namespace tracklfs::lfs
