// A volume has one daemon. So a second mount of its device is a bind mount of the first.
#pragma once

#include <string>

#include "daemon/options.hpp"

namespace tracklfs::daemon {

// False if there is no mount to bind, or the caller is not root. Throws EBUSY if the options ask
// for what the first mount does not give.
bool bind_to_first_mount(const std::string& device, const std::string& directory,
                         const MountOptions& options);

}  // namespace tracklfs::daemon
