// Space that a failed read keeps from being freed: segments that the cleaner could not empty, and
// entries of the graveyard that were deferred. Errors pass, so both get further tries.
#pragma once

#include "lfs/volume.hpp"

namespace lfs {

// Hands it back to the cleaner, looking at `pages` pages of the usage table from `first_page` on.
// It does nothing to a volume that is not writable. Call it outside transactions.
void retry_stuck_space(Volume& volume, uint64_t first_page = 0, uint64_t pages = UINT64_MAX);

}  // namespace lfs
