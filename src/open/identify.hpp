// Finding volumes by label or UUID, which blkid cannot do for a format that it does not know.
#pragma once

#include <string>

namespace tracklfs::open {

// For LABEL=name or UUID=uuid, the one block device that holds that volume. Anything else is
// returned as it is.
std::string resolve_device(const std::string& spec);

// Whether `spec` names the array that is mounted on `directory`. mount(8) cannot tell, since the
// list of mounts shows none of its members, so `mount -a` asks for it again.
bool is_array_mounted_on(const std::string& spec, const std::string& directory);

// KEY=value lines, for udev. Throws if the device holds no trackLFS volume, and is no member of
// one.
std::string udev_properties(const std::string& device);

}  // namespace tracklfs::open
