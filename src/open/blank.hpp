#pragma once

#include "device/block_device.hpp"

namespace tracklfs::open {

// Throws EEXIST, and says what is there, if `drive` holds a file system, an array's member or a
// partition table.
void require_blank(device::BlockDevice& drive, const std::optional<std::string>& opened_as = {});

}  // namespace tracklfs::open
