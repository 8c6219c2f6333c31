// The step of the upgrade after which new files note when they were created.
#pragma once

#include "maintenance/upgrade.hpp"

namespace tracklfs::maintenance {

bool lacks_birth_times(device::BlockDevice& device, Clock& clock);
void add_birth_times(device::BlockDevice& device, Clock& clock, const Progress& progress);

}  // namespace tracklfs::maintenance
