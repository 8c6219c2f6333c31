#pragma once

#include <optional>

#include "base/aligned_buffer.hpp"
#include "base/crc32c.hpp"
#include "device/block_device.hpp"
#include "lfs/format/pointer.hpp"

namespace tracklfs::lfs {

// Gets the stored bytes from the device's redundancy, and mends the bad copy. A drive can write
// only whole sectors of its own, and next to packed blocks nothing is aligned to those.
inline std::optional<AlignedBuffer> heal_block(device::BlockDevice& device,
                                               const Location& location) {
  const Extent extent = location.extent;
  const Extent wide = extent.widened_to(device.info().physical_sector_bytes);
  const auto own_part = [&](Bytes bytes) {
    return bytes.subspan((extent.start - wide.start) * kSectorBytes, extent.bytes());
  };
  AlignedBuffer buffer(wide.bytes());
  if (!device.heal(wide.start, buffer.bytes(),
                   [&](Bytes bytes) { return crc32c(own_part(bytes)) == location.checksum; })) {
    return std::nullopt;
  }
  AlignedBuffer healed(extent.bytes());
  copy_bytes(healed.bytes(), own_part(buffer.bytes()));
  return healed;
}

}  // namespace tracklfs::lfs
