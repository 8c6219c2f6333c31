// A DEVICE as people name it: one drive, an array's members joined by commas, one member that is
// a block device, or UUID=... of an array on block devices.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "device/file_device.hpp"

namespace lfs {

// With `degraded`, an array may lack one member. The clock must outlive the device.
std::unique_ptr<BlockDevice> open_device(std::string_view spec, Clock& clock,
                                         const OpenOptions& options = {}, bool degraded = false);

// The drives that `spec` lists, without looking at them. A file whose name has a comma is one.
// Throws if one is empty, or named twice.
std::vector<std::string> listed_drives(std::string_view spec);

// The drives that open_device() opens. Where `spec` leaves an array's members to be found, it
// reads the labels of the machine's block devices.
std::vector<std::string> resolve_drives(std::string_view spec);

// The same, but it looks among `candidates` alone.
std::vector<std::string> resolve_drives(std::string_view spec,
                                        const std::vector<std::string>& candidates);

}  // namespace lfs
