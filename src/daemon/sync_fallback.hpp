// The kernel passes sync(2) and syncfs(2) on only to a fuseblk mount, and only since Linux 6.18.
#pragma once

#include <memory>

#include "daemon/options.hpp"
#include "device/mount_table.hpp"
#include "fuse/sync_trap.hpp"
#include "maintenance/housekeeper.hpp"

namespace tracklfs::daemon {

// On any other mount, this has commits come sooner, sets a trap for sync if it may, and warns of
// what is left. It returns the trap, if there is one.
std::unique_ptr<fuse::SyncTrap> make_up_for_sync(const device::MountEntry& mount,
                                                 const MountOptions& options, lfs::Volume& volume,
                                                 maintenance::Housekeeper& housekeeper);

}  // namespace tracklfs::daemon
