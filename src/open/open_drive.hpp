// A drive as people name it: a block device, an image file, or sim:MODEL:IMAGE.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "device/file_device.hpp"

namespace tracklfs::open {

struct DriveSpec {
  std::string model;  // empty unless the drive is emulated
  std::string path;
};

DriveSpec parse_drive_spec(std::string_view spec);

// The file or block device that holds the drive's data.
std::string image_path(std::string_view spec);

// The clock must outlive the device.
std::unique_ptr<device::BlockDevice> open_drive(std::string_view spec, Clock& clock,
                                                const device::OpenOptions& options);

}  // namespace tracklfs::open
