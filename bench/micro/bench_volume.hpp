#pragma once

#include <sys/stat.h>

#include "base/random.hpp"
#include "device/memory_device.hpp"
#include "lfs/mkfs.hpp"
#include "lfs/volume.hpp"

namespace tracklfs::bench {

// A new volume in memory, so that what is measured is the code alone. The benchmark's own thread
// does the work that the daemon would do in the background.
struct BenchVolume {
  explicit BenchVolume(uint64_t size_bytes = kGiB, const lfs::FormatOptions& options = {.seed = 1})
      : device(size_bytes),
        formatted(lfs::format_volume(device, clock, options)),
        volume(device, clock, {.seed = 1}) {}

  InodeNumber create(std::string_view name) {
    return volume.names().create(lfs::kRootInode, name, {.mode = S_IFREG | 0644}).inode;
  }

  device::MemoryDevice device;
  VirtualClock clock;
  lfs::FormatResult formatted;
  lfs::Volume volume;
};

inline std::vector<std::byte> random_bytes(size_t size) {
  std::vector<std::byte> bytes(size);
  Random(1).fill(bytes);
  return bytes;
}

}  // namespace tracklfs::bench
