// Taking segments out of a volume, to free their sectors for something else.
#pragma once

#include "cleaner/cleaner.hpp"

namespace tracklfs::maintenance {

// Empties the segments of one page of the usage table that overlap `extent`, and takes them out of
// the table. The sectors may be written once a checkpoint has followed. Throws EUCLEAN if damage is
// in the way, and EINTR if `go_on` says stop. Safe from any thread.
void vacate_page(lfs::Volume& volume, cleaner::Cleaner& cleaner, uint64_t page, Extent extent,
                 const std::function<bool()>& go_on);

// The same, for all the segments that overlap any of `extents`. Progress counts those.
void vacate(lfs::Volume& volume, cleaner::Cleaner& cleaner, std::span<const Extent> extents,
            const Progress& progress);

// Frees what has been deleted, which until then counts as live and cannot be moved.
void finish_freeing(cleaner::Cleaner& cleaner);

}  // namespace tracklfs::maintenance
