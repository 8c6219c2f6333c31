#pragma once

#include "cleaner/cleaner.hpp"

namespace lfs {

struct DefragmentResult {
  uint64_t files = 0;
  uint64_t moved_bytes = 0;
};

// Rewrites the scattered parts of a file, or of every file below a directory, in order. Progress
// counts bytes looked at. Safe from any thread. Throws EROFS on a volume that is not writable.
DefragmentResult defragment(Volume& volume, Cleaner& cleaner, InodeNumber top,
                            const Progress& progress = {});

}  // namespace lfs
