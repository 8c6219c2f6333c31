// Unmounting, through the system's own programs. A daemon may call these on its own mount: it is
// then another process that waits for the answers, so that killing the daemon cannot leave one
// of its threads waiting for itself.
#pragma once

#include <string>

#include "base/clock.hpp"

namespace tracklfs::device {

// Throws if it is busy. The daemon may still be closing the volume afterwards.
void unmount_directory(const std::string& directory);

// Unmounts every mount of a volume that no other mount hides. One that is still busy after `grace`
// is flushed and taken out of the tree all the same.
void unmount_everywhere(const std::string& device_number, Duration grace);

}  // namespace tracklfs::device
