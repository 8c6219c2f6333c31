// The step of the upgrade that makes other tools ask before they overwrite a single drive. An
// array's members get their marks with their far labels.
#pragma once

#include "base/progress.hpp"
#include "device/block_device.hpp"

namespace tracklfs::maintenance {

bool lacks_in_use_mark(device::BlockDevice& device, Clock& clock);
void add_in_use_mark(device::BlockDevice& device, Clock& clock, const Progress& progress);

}  // namespace tracklfs::maintenance
