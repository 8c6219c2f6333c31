#pragma once

#include "base/clock.hpp"
#include "device/block_device.hpp"

namespace tracklfs::journal {

// The drive's physical sector. Loop devices, USB bridges and early 4 KiB drives claim a smaller
// one, but a write of that size makes them read first, which costs a revolution.
// This may overwrite 32 KiB from `scratch` on.
uint64_t true_sector_bytes(device::BlockDevice& device, Clock& clock, Sector scratch);

}  // namespace tracklfs::journal
