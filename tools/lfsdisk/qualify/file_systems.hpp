// trackLFS beside ext4 and XFS, by way of lfsbench compare.
#pragma once

#include "geom/profile.hpp"
#include "lfsdisk/qualify/findings.hpp"

namespace tracklfs::lfsdisk {

// Formats the device, which must not be open, again and again. Each timed run lasts `time`. What
// cannot be run is listed under "skipped". Throws EINTR on Ctrl-C, with nothing left mounted.
Findings compare_file_systems(const std::string& device, const geom::DiskProfile& profile,
                              Duration time);

}  // namespace tracklfs::lfsdisk
