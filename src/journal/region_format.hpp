// The bytes of the write-ahead region: a model block, then commits at any multiple of the unit.
// Satellites hold commits in the same way.
#pragma once

#include "journal/journal.hpp"

namespace tracklfs::journal {

struct CommitHeader {
  static constexpr uint32_t kMagic = 0x434a464c;  // "LFJC"

  le32 magic;
  le32 header_checksum;  // of the rest of the header
  le32 checksum;         // of the rest of the header, and the payload
  le32 previous_checksum;
  le64 identity;
  le64 nonce;
  le64 sequence;
  le32 payload_bytes;
  le32 reserved;
};
static_assert(sizeof(CommitHeader) == 48);

// Where things lie in a region.
struct RegionLayout {
  // Throws if the region is too small, or not on the device.
  RegionLayout(const JournalRegion& region, const device::DeviceInfo& device);

  // The same region, with a unit of at least a block. Recovery still finds every commit in it.
  RegionLayout in_whole_blocks() const;

  uint64_t unit_bytes() const { return unit_sectors * kSectorBytes; }
  // The length of a commit on disk.
  uint64_t commit_bytes(uint64_t payload_bytes) const {
    return round_up(sizeof(CommitHeader) + payload_bytes, unit_bytes());
  }

  uint64_t identity = 0;
  uint64_t unit_sectors = 0;
  uint64_t max_payload_bytes = 0;
  Extent model;
  Extent commits;
  Sector satellite_map;            // the first satellite's first block
  std::vector<Extent> satellites;  // without that block
};

// Fills all of `commit`, and returns the position after it.
JournalPosition encode_commit(MutableBytes commit, uint64_t identity, JournalPosition position,
                              Bytes payload);

bool is_intact(const CommitHeader& header);
uint32_t commit_checksum(const CommitHeader& header, Bytes payload);

}  // namespace tracklfs::journal
