#pragma once

#include <functional>

#include "lfs/volume.hpp"

namespace tracklfs::maintenance {

// Visits `top`, and every directory and regular file below it, until `visit` returns false. A
// directory comes before what it holds, and a file with several names comes once. The tree may
// change meanwhile: whatever is deleted before or during its visit is passed over.
void walk_files(lfs::Volume& volume, InodeNumber top,
                const std::function<bool(const lfs::Stat&)>& visit);

}  // namespace tracklfs::maintenance
