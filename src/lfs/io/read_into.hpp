#pragma once

#include "base/aligned_buffer.hpp"
#include "device/block_device.hpp"

namespace tracklfs::lfs {

// Reads `extent` into `buffer`, which grows if it must. Returns the finished request.
inline device::IoRequest read_into(device::BlockDevice& device, Extent extent,
                                   AlignedBuffer& buffer) {
  if (buffer.size() < extent.bytes()) {
    buffer = AlignedBuffer(extent.bytes());
  }
  device::IoRequest request =
      device::IoRequest::read(extent.start, buffer.bytes().first(extent.bytes()));
  device.execute(request);
  return request;
}

}  // namespace tracklfs::lfs
