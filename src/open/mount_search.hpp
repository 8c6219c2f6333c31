// From a DEVICE to where it is mounted.
#pragma once

#include <optional>
#include <string>

#include "device/mountinfo.hpp"

namespace tracklfs::open {

// One of its mounts, whose daemon may be dead.
std::optional<device::MountEntry> mount_of_device(const std::string& name);

}  // namespace tracklfs::open
