// Making room among the segments of a volume that is not mounted, for things with a fixed place.
#pragma once

#include <span>

#include "base/clock.hpp"
#include "base/progress.hpp"
#include "device/block_device.hpp"

namespace tracklfs::maintenance {

// Empties the segments that overlap `extents`, and takes them out of the usage table. Once it has
// returned, no checkpoint refers to the extents, and they may be written. Throws ENOSPC if the
// files need the space, and EINTR if it is stopped. Called again, it goes on where it was.
void reserve_extents(device::BlockDevice& device, Clock& clock, std::span<const Extent> extents,
                     const Progress& progress = {});

// A step of the upgrade.
bool lacks_far_superblocks(device::BlockDevice& device, Clock& clock);
void add_far_superblocks(device::BlockDevice& device, Clock& clock, const Progress& progress = {});

}  // namespace tracklfs::maintenance
