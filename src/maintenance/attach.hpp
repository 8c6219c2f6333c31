// Turning a single drive into a mirror, without moving its files.
#pragma once

#include "base/progress.hpp"
#include "device/block_device.hpp"

namespace tracklfs::maintenance {

// Throws unless the volume on the single drive `drive` can be mirrored on `second`.
void require_fit_to_mirror(device::BlockDevice& drive, const device::BlockDevice& second);
// Throws if the volume on `device` is written in smaller units than `member` takes.
void require_fit_sectors(device::BlockDevice& device, const device::BlockDevice& member);

// Makes `drive`, which is not mounted, the first member of a mirror that lacks its second. After a
// crash it is either that, or the single drive that it was.
void make_mirror_of(device::BlockDevice& drive, Clock& clock, const Progress& progress = {});
// Follows that, once the mirror is assembled: brings the superblock's other copies into line. It
// does nothing to an array that has no need of it.
void finish_making_mirror(device::BlockDevice& mirror);

}  // namespace tracklfs::maintenance
