#pragma once

#include "base/clock.hpp"
#include "base/uuid.hpp"
#include "device/block_device.hpp"

namespace tracklfs::maintenance {

// Gives an unmounted volume another UUID, and with it its members and its journal device. After a
// crash the volume is whole, but may need this again, and may have its journal on its own device.
void set_uuid(device::BlockDevice& device, Clock& clock, const Uuid& uuid);

}  // namespace tracklfs::maintenance
