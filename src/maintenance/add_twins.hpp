// The step of an upgrade that gives metadata its second copy.
#pragma once

#include "base/clock.hpp"
#include "base/progress.hpp"
#include "device/block_device.hpp"

namespace tracklfs::maintenance {

// False for an array, which has redundancy of its own.
bool lacks_twins(device::BlockDevice& device, Clock& clock);
// Sets the feature, and then moves the metadata. If that is cut short, a mount carries on too.
void add_twins(device::BlockDevice& device, Clock& clock, const Progress& progress);

}  // namespace tracklfs::maintenance
