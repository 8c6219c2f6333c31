// What a device does with no file system on it. Writing destroys its contents.
#pragma once

#include "device/block_device.hpp"

namespace tracklfs::bench {

// Reads or writes the device's first `bytes`, with several requests queued. Returns MiB a second.
double raw_stream(device::BlockDevice& device, device::IoRequest::Kind kind, uint64_t bytes);

// Durable 4 KiB writes a second, one after another, at the best fixed gap between them.
double raw_commits(device::BlockDevice& device, Duration time);

}  // namespace tracklfs::bench
