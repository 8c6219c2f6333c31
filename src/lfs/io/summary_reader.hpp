#pragma once

#include "device/block_device.hpp"
#include "lfs/format/summary.hpp"

namespace tracklfs::lfs {

// The sectors to read for the summary at the start of `room`.
inline Extent summary_extent(Extent room, const Superblock& super) {
  return {room.start, summary_sectors_for(room.sectors, super)};
}

// Reads the summary at the start of `room` by itself. None if it is unreadable or damaged.
std::optional<Summary> read_summary(device::BlockDevice& device, const Superblock& super,
                                    Extent room);
// The same, from the copy of `room` that begins at `twin`.
std::optional<Summary> read_summary(device::BlockDevice& device, const Superblock& super,
                                    Extent room, Sector twin);
// After that has failed: gets it from the device's redundancy, and mends the bad copy.
std::optional<Summary> heal_summary(device::BlockDevice& device, const Superblock& super,
                                    Extent room);
std::optional<Summary> heal_summary(device::BlockDevice& device, const Superblock& super,
                                    Extent room, Sector twin);

}  // namespace tracklfs::lfs
