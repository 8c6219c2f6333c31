// Looking mounts up in the kernel's list of them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "device/mountinfo.hpp"

namespace tracklfs::device {

// Null if nothing is mounted at that canonical path.
const MountEntry* topmost_mount(const std::vector<MountEntry>& table, std::string_view directory);

// The topmost mount, of any type, whose mount point is `directory`.
std::optional<MountEntry> mount_at(const std::string& directory);

// The same, but it throws unless that is a trackLFS mount.
MountEntry tracklfs_mount_at(const std::string& directory);

// Asks the daemon, and so waits for one that is stopped.
bool daemon_is_dead(const MountEntry& mount);

// Root's mount of an image or an array shows a loop device as its source. This is the file behind
// that device, and empty for any other mount.
std::string file_behind(const MountEntry& mount);

}  // namespace tracklfs::device
