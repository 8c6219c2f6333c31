// Asking the kernel for a FUSE mount.
#pragma once

#include <string>

#include "base/file_descriptor.hpp"
#include "daemon/options.hpp"
#include "device/block_device.hpp"
#include "device/mount_table.hpp"

namespace tracklfs::daemon {

// Says what is missing if `directory` cannot be mounted on, or FUSE cannot be used. Otherwise it
// returns the directory's canonical path.
std::string prepare_mount_point(const std::string& directory);

// Returns the channel for requests. Root gets a fuseblk mount where possible, since only with
// that does the kernel pass on sync, and make umount wait.
FileDescriptor mount_in_kernel(device::BlockDevice& device, const std::string& directory,
                               const MountOptions& options);

// Only root can. The kernel undoes it if it comes before the answer to INIT.
void raise_read_ahead(const device::MountEntry& mount);

void remount(const std::string& directory, const std::string& option_list,
             const MountOptions& options);

}  // namespace tracklfs::daemon
