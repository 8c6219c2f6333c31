#pragma once

#include <span>
#include <string>

#include "base/units.hpp"

namespace tracklfs::device {

// Durably erases the copies of their superblocks that other file systems keep far from the start of
// the device, or of one of its `partitions`. From such a copy, their checkers would rebuild them
// over whatever the device holds by then. A sparse image stays sparse.
void wipe_backup_superblocks(const std::string& path, std::span<const Extent> partitions);

}  // namespace tracklfs::device
