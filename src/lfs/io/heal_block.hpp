#pragma once

#include <optional>

#include "base/aligned_buffer.hpp"
#include "base/crc32c.hpp"
#include "device/block_device.hpp"
#include "lfs/format/pointer.hpp"

namespace tracklfs::lfs {

// Gets the stored bytes from the device's redundancy, and mends the bad copy.
inline std::optional<AlignedBuffer> heal_block(device::BlockDevice& device,
                                               const Location& location) {
  AlignedBuffer buffer(location.extent.bytes());
  if (!device.heal(location.start(), buffer.bytes(),
                   [&](Bytes bytes) { return crc32c(bytes) == location.checksum; })) {
    return std::nullopt;
  }
  return buffer;
}

}  // namespace tracklfs::lfs
