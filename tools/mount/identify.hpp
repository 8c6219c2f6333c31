// Finding volumes by label or UUID, which blkid cannot do for a format that it does not know.
#pragma once

#include <string>

namespace lfs {

// For LABEL=name or UUID=uuid, the one block device that holds that volume. Anything else is
// returned as it is.
std::string resolve_device(const std::string& spec);

// KEY=value lines, for udev. Throws if the device holds no trackLFS volume.
std::string udev_properties(const std::string& device);

}  // namespace lfs
