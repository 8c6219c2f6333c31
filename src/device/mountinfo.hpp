// The kernel's list of mounts. Reading it sends no request to any daemon.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tracklfs::device {

inline constexpr const char* kMountTablePath = "/proc/self/mountinfo";

struct MountEntry {
  std::string device_number;  // "major:minor", which tells mounted volumes apart
  std::string directory;
  std::string type;
  std::string source;
  bool read_only = false;  // the volume, not just this view of it
  uint32_t owner = 0;      // who mounted it
  bool is_plain = true;    // it shows the whole volume, with its own owners

  bool is_tracklfs() const { return type == "fuse.lfs" || type == "fuseblk.lfs"; }
};

// "major:minor"
std::string device_number_text(dev_t number);

std::vector<MountEntry> parse_mount_table(std::string_view text);
std::vector<MountEntry> read_mount_table();

}  // namespace tracklfs::device
