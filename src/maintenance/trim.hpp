#pragma once

#include "cleaner/cleaner.hpp"

namespace tracklfs::maintenance {

// Discards the free segments within `range`, in runs of at least `min_bytes`, and returns how
// many bytes that was. The cleaner's slack is discarded too, but df hides it, so the result is at
// most the space available. Safe from any thread. Throws EOPNOTSUPP if the device takes no
// discards, and EROFS on a volume that is not writable.
uint64_t trim_free_segments(lfs::Volume& volume, cleaner::Cleaner& cleaner, Extent range,
                            uint64_t min_bytes, const Progress& progress = {});

}  // namespace tracklfs::maintenance
