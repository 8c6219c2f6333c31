#include "lfs/format/satellites.hpp"

#include <algorithm>
#include <bit>

#include "journal/journal.hpp"

namespace tracklfs::lfs {

bool suits_satellites(const Superblock& super) {
  // Below this, a satellite is too small to offer a sector at every angle of a modern track.
  static constexpr uint64_t kMinSectors = 512 * kMiB / kSectorBytes;
  return super.volume_sectors >= kMinSectors &&
         (super.incompatible_features & kFeatureArray) == 0 && !super.has_journal_device();
}

std::vector<Extent> lay_out_satellites(Extent segment_area) {
  const uint64_t volume_bytes = byte_offset(segment_area.end());
  const uint64_t budget = volume_bytes / 128;
  const uint64_t bytes = budget >= journal::kMaxSatellites * 4 * kMiB
                             ? 4 * kMiB
                             : std::clamp(std::bit_floor(budget / 2), 64 * kKiB, 2 * kMiB);
  const uint64_t count = std::min<uint64_t>(budget / bytes, journal::kMaxSatellites);
  std::vector<Extent> satellites;
  for (uint64_t number = 1; number <= count; ++number) {
    // With the main region at the start, the end is as far from one as any place between two is.
    const uint64_t offset = volume_bytes / (2 * count + 1) * 2 * number;
    const Extent satellite{sector_at(round_down(offset, 2 * bytes) + bytes / 2),
                           bytes / kSectorBytes};
    if (segment_area.contains(satellite)) {
      satellites.push_back(satellite);
    }
  }
  return satellites;
}

}  // namespace tracklfs::lfs
