#pragma once

#include "check/check.hpp"

namespace tracklfs::lfs {
class Volume;
}  // namespace tracklfs::lfs

namespace tracklfs::check {

// Reads every block in use from the disk itself, and names what is damaged. The volume may be in
// use. A scrub that finishes replaces the volume's count of damaged blocks; one that is stopped
// throws EINTR. Progress counts blocks.
CheckReport scrub_volume(lfs::Volume& volume, const Progress& progress = {},
                         const PartialVisitor& visit_partials = {});

}  // namespace tracklfs::check
