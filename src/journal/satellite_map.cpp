#include "journal/satellite_map.hpp"

#include <algorithm>
#include <array>

#include "base/aligned_buffer.hpp"
#include "base/crc32c.hpp"

namespace tracklfs::journal {
namespace {

struct StoredTrack {
  le32 first_sector;  // counted from the satellite's first sector for commits
  le32 sectors;       // zero in an unused entry
  le32 sectors_a_revolution;
  le32 angle_millionths;
};

struct SatelliteMapBlock {
  static constexpr uint32_t kMagic = 0x534a464c;  // "LFJS"
  static constexpr uint32_t kVersion = 1;

  le32 magic;
  le32 checksum;  // of the rest of the block
  le32 version;
  le32 spare;
  le64 identity;
  std::array<le8, 232> reserved;
  std::array<std::array<StoredTrack, kMaxTracksInASatellite>, kMaxSatellites> tracks;

  uint32_t right_checksum() const {
    return crc32c(bytes_of(*this).subspan(offsetof(SatelliteMapBlock, version)));
  }
};
static_assert(sizeof(SatelliteMapBlock) == kBlockBytes);

// None unless they are whole blocks of the satellite, in order.
std::vector<RegionTrack> decode_tracks(std::span<const StoredTrack> entries, Extent satellite) {
  std::vector<RegionTrack> tracks;
  Sector earliest = satellite.start;
  for (const StoredTrack& entry : entries) {
    const Extent extent{satellite.start + entry.first_sector, entry.sectors};
    if (extent.sectors == 0) {
      break;
    }
    if (extent.start < earliest || !satellite.contains(extent) ||
        extent != extent.widened_to(kBlockBytes) ||
        entry.sectors_a_revolution < SkipModel::kMinTrackSectors) {
      return {};
    }
    tracks.push_back({extent, extent, entry.angle_millionths / 1e6,
                      static_cast<double>(entry.sectors_a_revolution.value())});
    earliest = extent.end();
  }
  return tracks;
}

}  // namespace

SatelliteMap load_satellite_map(device::BlockDevice& device, const RegionLayout& layout) {
  SatelliteMap map(layout.satellites.size());
  AlignedBuffer buffer(kBlockBytes);
  device::IoRequest request = device::IoRequest::read(layout.satellite_map, buffer.bytes());
  device.execute(request);
  const auto& block = view_as<SatelliteMapBlock>(buffer.bytes());
  if (request.error == 0 && block.magic == SatelliteMapBlock::kMagic &&
      block.checksum == block.right_checksum() && block.version == SatelliteMapBlock::kVersion &&
      block.identity == layout.identity) {
    for (size_t index = 0; index < map.size(); ++index) {
      map[index] = decode_tracks(block.tracks[index], layout.satellites[index]);
    }
  }
  return map;
}

void store_satellite_map(device::BlockDevice& device, const RegionLayout& layout,
                         const SatelliteMap& map) {
  AlignedBuffer buffer = AlignedBuffer::zeroed(kBlockBytes);
  auto& block = edit_as<SatelliteMapBlock>(buffer.bytes());
  block.magic = SatelliteMapBlock::kMagic;
  block.version = SatelliteMapBlock::kVersion;
  block.identity = layout.identity;
  for (size_t index = 0; index < map.size(); ++index) {
    invariant(map[index].size() <= kMaxTracksInASatellite, "the tracks fit the map's block");
    std::ranges::transform(map[index], block.tracks[index].begin(), [&](const RegionTrack& track) {
      return StoredTrack{static_cast<uint32_t>(track.extent.start - layout.satellites[index].start),
                         static_cast<uint32_t>(track.extent.sectors),
                         static_cast<uint32_t>(track.sectors_a_revolution),
                         static_cast<uint32_t>(forward_angle(track.start_angle) * 1e6)};
    });
  }
  block.checksum = block.right_checksum();
  device.write_durably(layout.satellite_map, buffer.bytes());
}

}  // namespace tracklfs::journal
