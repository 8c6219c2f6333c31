// The superblock's figures of its drive, which pace writes and choose how the cleaner reads.
#pragma once

#include "lfs/format/superblock.hpp"

namespace tracklfs::lfs {

// Sets the revolution from `calibration`, and the streaming rate. It only reads `device`.
void note_drive_speeds(Superblock& super, device::BlockDevice& device, Clock& clock,
                       const journal::Calibration& calibration);

}  // namespace tracklfs::lfs
