#pragma once

#include "cleaner/cleaner.hpp"

namespace tracklfs::maintenance {

struct DefragmentResult {
  uint64_t files = 0;
  uint64_t moved_bytes = 0;
};

// Rewrites the scattered parts of a file, or of every file below a directory, in order. Progress
// counts bytes looked at. Safe from any thread. Throws EROFS on a volume that is not writable.
DefragmentResult defragment(lfs::Volume& volume, cleaner::Cleaner& cleaner, InodeNumber top,
                            const Progress& progress = {});

}  // namespace tracklfs::maintenance
