// The step of an upgrade that lets small extended attributes lie in their inodes. Those that have a
// block stay in it until they next change.
#pragma once

#include "maintenance/upgrade.hpp"

namespace tracklfs::maintenance {

bool lacks_packed_xattrs(device::BlockDevice& device, Clock& clock);
void add_packed_xattrs(device::BlockDevice& device, Clock& clock, const Progress& progress);

}  // namespace tracklfs::maintenance
