// Block devices and image files.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "device/block_device.hpp"

namespace tracklfs::device {

struct OpenOptions {
  bool read_only = false;

  // Holds a DeviceLock for as long as the device is open. Only for a look that changes nothing
  // may this be off.
  bool lock = true;
  // How long another user of the device is given to let go of it, or to say that it is closing.
  Duration timeout = std::chrono::seconds(2);

  // For a reader that may come to call allow_writing(): keeps other readers out, as a writer does.
  bool reserve = false;

  // Holds a block device as a mount does, so that other programs that ask for it alone are refused.
  bool claim = false;
  // Each is used where the system allows it.
  bool direct = true;
  bool io_uring = true;

  // The size that an image is about to be given. It is taken to have that size already.
  std::optional<uint64_t> image_bytes;

  // The path to open, where the device's name is not that.
  std::optional<std::string> opened_as;
};

// Throws EBUSY if the device is in use. No thread or ring is made before the first request, so a
// process may fork until then. Request times are those of system_clock().
std::unique_ptr<BlockDevice> open_file_device(const std::string& path,
                                              const OpenOptions& options = {});

}  // namespace tracklfs::device
