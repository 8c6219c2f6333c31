// The superblock's copies far from the start, which outlive whatever overwrites the near ones.
#pragma once

#include <optional>
#include <vector>

#include "device/block_device.hpp"
#include "lfs/format/superblock.hpp"

namespace tracklfs::lfs {

struct FarSuperblock {
  Sector place;
  Superblock super;
};

// The places of the volume's far copies, but for those beyond the end of a short device.
std::vector<Sector> far_sectors_on(const device::DeviceInfo& info, const Superblock& super);

// None while a near copy is intact, since that alone says which volume the device holds. Of several
// volumes' copies, the latest counts.
std::optional<FarSuperblock> find_far_superblock(device::BlockDevice& device);

// The sectors that writing the block at `place` covers: whole rows, where an array has parity.
Extent rows_around(device::BlockDevice& device, Sector place);
// Durably writes a near or far copy.
void write_superblock(device::BlockDevice& device, Sector place, const Superblock& super);

// Durably erases the far copies of whatever volumes the device has held.
void erase_far_superblocks(device::BlockDevice& device);

}  // namespace tracklfs::lfs
