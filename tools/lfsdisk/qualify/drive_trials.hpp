// The measurements of the bare drive. They overwrite its start.
#pragma once

#include "device/block_device.hpp"
#include "geom/profile.hpp"
#include "lfsdisk/qualify/findings.hpp"

namespace tracklfs::lfsdisk {

// Adds all the findings but "file_systems", and returns the tracks. It probes for `probe_time`, and
// leaves the write cache as it found it. Throws EINTR on Ctrl-C.
geom::DiskProfile try_bare_drive(device::BlockDevice& drive, Duration probe_time,
                                 Findings& findings);

}  // namespace tracklfs::lfsdisk
