#include "journal/region_format.hpp"

#include <algorithm>
#include <bit>

#include "base/crc32c.hpp"

namespace tracklfs::journal {
namespace {

constexpr uint64_t kLargestUnitBytes = 64 * kKiB;
constexpr uint64_t kSmallestRegionBytes = 512 * kKiB;

uint32_t header_checksum(const CommitHeader& header) {
  return crc32c(bytes_of(header).subspan(offsetof(CommitHeader, checksum)));
}

}  // namespace

RegionLayout::RegionLayout(const JournalRegion& region, const device::DeviceInfo& device)
    : identity(region.identity),
      unit_sectors(region.write_unit_bytes / kSectorBytes),
      max_payload_bytes(std::min(kMiB, region.extent.bytes() / 8)) {
  if (!std::has_single_bit(region.write_unit_bytes) ||
      region.write_unit_bytes < std::max(kSectorBytes, device.logical_sector_bytes) ||
      region.write_unit_bytes > kLargestUnitBytes) {
    fail(EINVAL, "{}: a journal in units of {} bytes cannot lie on sectors of {} bytes",
         device.name, region.write_unit_bytes, device.logical_sector_bytes);
  }
  const Extent whole = device.whole();
  if (!whole.contains(region.extent.start) ||
      region.extent.sectors > whole.end() - region.extent.start ||
      region.extent.bytes() < kSmallestRegionBytes) {
    fail(EINVAL, "{}: a journal of {} bytes at offset {} is too small or ends beyond the device",
         device.name, region.extent.bytes(), byte_offset(region.extent.start));
  }
  model = {Sector{round_up(region.extent.start.value, unit_sectors)},
           std::max(unit_sectors, kSectorsPerBlock)};
  commits = {model.end(), round_down(region.extent.end() - model.end(), unit_sectors)};
  satellites = region.satellites;
  invariant(satellites.size() <= kMaxSatellites, "the satellites fit their map");
  if (!satellites.empty()) {
    Extent& first = satellites.front();
    satellite_map = first.start;
    first = {first.start + kSectorsPerBlock, first.sectors - kSectorsPerBlock};
  }
}

RegionLayout RegionLayout::in_whole_blocks() const {
  RegionLayout coarse = *this;
  coarse.unit_sectors = std::max(unit_sectors, kSectorsPerBlock);
  const Sector start{round_up(commits.start.value, coarse.unit_sectors)};
  coarse.commits = {start, round_down(commits.end() - start, coarse.unit_sectors)};
  return coarse;
}

JournalPosition encode_commit(MutableBytes commit, uint64_t identity, JournalPosition position,
                              Bytes payload) {
  auto& header = edit_as<CommitHeader>(commit);
  header.magic = CommitHeader::kMagic;
  header.previous_checksum = position.previous_checksum;
  header.identity = identity;
  header.nonce = position.nonce;
  header.sequence = position.next_sequence;
  header.payload_bytes = static_cast<uint32_t>(payload.size());
  header.reserved = 0;
  header.checksum = commit_checksum(header, payload);
  header.header_checksum = header_checksum(header);
  copy_bytes(commit.subspan(sizeof header), payload);
  zero_bytes(commit.subspan(sizeof header + payload.size()));
  return {position.nonce, position.next_sequence + 1, header.checksum};
}

bool is_intact(const CommitHeader& header) {
  return header.magic == CommitHeader::kMagic && header.header_checksum == header_checksum(header);
}

uint32_t commit_checksum(const CommitHeader& header, Bytes payload) {
  const Bytes covered = bytes_of(header).subspan(offsetof(CommitHeader, previous_checksum));
  return crc32c(payload, crc32c(covered));
}

}  // namespace tracklfs::journal
