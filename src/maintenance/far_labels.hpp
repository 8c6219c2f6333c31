// The step of an upgrade that gives an array's members labels at their ends too.
#pragma once

#include "base/clock.hpp"
#include "base/progress.hpp"
#include "device/block_device.hpp"

namespace tracklfs::maintenance {

// False too where no member has room behind its last chunk.
bool lacks_far_labels(device::BlockDevice& device, Clock& clock);
void add_far_labels(device::BlockDevice& device, Clock& clock, const Progress& progress);

}  // namespace tracklfs::maintenance
