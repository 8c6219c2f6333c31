#pragma once

#include "lfs/parts.hpp"

namespace tracklfs::lfs {

// Takes the segments that reach beyond the device's end out of the usage table, which must have
// taken in every change. Throws if one of them is in use.
void retire_missing_segments(Parts& parts);

}  // namespace tracklfs::lfs
