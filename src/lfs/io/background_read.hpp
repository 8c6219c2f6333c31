#pragma once

#include "base/aligned_buffer.hpp"
#include "device/block_device.hpp"
#include "lfs/io/arbiter.hpp"

namespace tracklfs::lfs {

// Reads `extent` into `buffer`, which grows if it must, giving way to commits. Returns the finished
// request.
inline device::IoRequest read_in_background(device::BlockDevice& device, Arbiter& arbiter,
                                            Extent extent, AlignedBuffer& buffer) {
  if (buffer.size() < extent.bytes()) {
    buffer = AlignedBuffer(extent.bytes());
  }
  device::IoRequest request =
      device::IoRequest::read(extent.start, buffer.bytes().first(extent.bytes()));
  const Arbiter::Turn turn = arbiter.background_turn();
  device.execute(request);
  arbiter.note_head(extent.end() - 1);
  return request;
}

}  // namespace tracklfs::lfs
