// The upgrade that gives a volume's journal its satellites.
#pragma once

#include "base/clock.hpp"
#include "base/progress.hpp"
#include "device/block_device.hpp"

namespace tracklfs::maintenance {

// Whether the volume has none, and mklfs would now give it some.
bool lacks_satellites(device::BlockDevice& device, Clock& clock);
void add_satellites(device::BlockDevice& device, Clock& clock, const Progress& progress = {});

}  // namespace tracklfs::maintenance
