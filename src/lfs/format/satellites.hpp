// Where the journal's satellites lie on a volume that has them. Its size alone decides that.
#pragma once

#include <vector>

#include "lfs/format/superblock.hpp"

namespace tracklfs::lfs {

// Whether the volume gets them by default, if its drive rotates.
bool suits_satellites(const Superblock& super);

// For a volume that ends with `segment_area`. They take a 128th of it at most, and touch no
// multiple of 8 MiB.
std::vector<Extent> lay_out_satellites(Extent segment_area);

}  // namespace tracklfs::lfs
