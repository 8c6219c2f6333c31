// The step of the upgrade for a volume in whose drive mklfs saw no rotation, as on a busy disk,
// but whose journal has measured one since.
#pragma once

#include "base/clock.hpp"
#include "base/progress.hpp"
#include "device/block_device.hpp"

namespace tracklfs::maintenance {

bool lacks_drive_speeds(device::BlockDevice& device, Clock& clock);
void add_drive_speeds(device::BlockDevice& device, Clock& clock, const Progress& progress = {});

}  // namespace tracklfs::maintenance
