// Growing and shrinking a volume, which may be in use.
#pragma once

#include "cleaner/cleaner.hpp"

namespace tracklfs::maintenance {

// A volume's size is what it takes of its device, or of each member of a mirror. It may be cut to
// that.
struct ResizeResult {
  uint64_t old_bytes = 0;
  uint64_t new_bytes = 0;
  uint64_t moved_bytes = 0;  // by the cleaner too, meanwhile
};

// Without a size, it takes all that the device has now. What does not fit is refused with ENOSPC,
// before anything moves. After a crash or an error the volume has its old size or the new one.
// Throws EINTR if `progress` says stop. Safe from any thread, but no member may join meanwhile.
ResizeResult resize_volume(lfs::Volume& volume, cleaner::Cleaner& cleaner,
                           std::optional<uint64_t> bytes, const Progress& progress = {});

// What the volume would gain from taking all that its device has now, if that is worth a resize.
uint64_t unused_bytes(lfs::Volume& volume);

}  // namespace tracklfs::maintenance
