#pragma once

#include "check/check.hpp"

namespace lfs {

class Volume;

// Reads every block in use from the disk itself, and names what is damaged. The volume may be in
// use. A scrub that finishes replaces the volume's count of damaged blocks; one that is stopped
// throws EINTR. Progress counts blocks.
CheckReport scrub_volume(Volume& volume, const Progress& progress = {},
                         const PartialVisitor& visit_partials = {});

}  // namespace lfs
