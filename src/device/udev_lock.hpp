#pragma once

#include <string>

#include "base/file_descriptor.hpp"

namespace tracklfs::device {

// While the result is open, udev probes neither the disk that holds `path` nor its partitions. It
// owns nothing for an image, or if the lock cannot be had.
FileDescriptor keep_udev_away(const std::string& path);

}  // namespace tracklfs::device
