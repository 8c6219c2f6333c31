// The kernel's list of mounts. Reading it sends no request to any daemon.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lfs {

inline constexpr const char* kMountTablePath = "/proc/self/mountinfo";

struct MountEntry {
  std::string device_number;  // "major:minor", which tells mounted volumes apart
  std::string directory;
  std::string type;
  std::string source;
  bool read_only = false;  // the volume, not just this view of it
  uint32_t owner = 0;      // who mounted it

  bool is_tracklfs() const { return type == "fuse.lfs" || type == "fuseblk.lfs"; }
};

std::vector<MountEntry> parse_mount_table(std::string_view text);
std::vector<MountEntry> read_mount_table();

// Null if nothing is mounted at that canonical path.
const MountEntry* topmost_mount(const std::vector<MountEntry>& table, std::string_view directory);

// The topmost mount, of any type, whose mount point is `directory`.
std::optional<MountEntry> mount_at(const std::string& directory);

// The same, but it throws unless that is a trackLFS mount.
MountEntry tracklfs_mount_at(const std::string& directory);

}  // namespace lfs
