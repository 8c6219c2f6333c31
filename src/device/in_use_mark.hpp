// Other tools take a drive that libblkid does not know for a blank one. But mkfs.xfs, mkfs.btrfs,
// mdadm and their like stop at a partition table, so each of our drives shows an empty one.
#pragma once

#include <array>

#include "base/bytes.hpp"

namespace tracklfs::device {

// The end of a drive's first sector.
struct InUseMark {
  static constexpr size_t kOffset = 456;
  static constexpr uint16_t kBootSignature = 0xaa55;

  // These hold the four partitions' lengths. They are not spare: the kernel would make devices.
  std::array<std::byte, 54> zeros;
  le16 signature;

  void set() { signature = kBootSignature; }
  bool is_set() const { return signature == kBootSignature; }
};
static_assert(InUseMark::kOffset + sizeof(InUseMark) == 512);

}  // namespace tracklfs::device
