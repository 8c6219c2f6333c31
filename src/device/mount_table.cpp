#include "device/mount_table.hpp"

#include <sys/vfs.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/error.hpp"

namespace tracklfs::device {
namespace {

// Looks inside the last component only if it must: its daemon may be dead, or another user's.
std::string resolve_mount_point(const std::string& directory) {
  namespace fs = std::filesystem;
  std::error_code error;
  fs::path path = fs::absolute(directory, error);
  if (!path.has_filename()) {
    path = path.parent_path();
  }
  const fs::path resolved = fs::canonical(path, error);
  return error ? fs::canonical(path.parent_path(), error) / path.filename() : resolved;
}

}  // namespace

const MountEntry* topmost_mount(const std::vector<MountEntry>& table, std::string_view directory) {
  const auto found =
      std::ranges::find(table.rbegin(), table.rend(), directory, &MountEntry::directory);
  return found == table.rend() ? nullptr : &*found;
}

std::optional<MountEntry> mount_at(const std::string& directory) {
  const std::vector<MountEntry> table = read_mount_table();
  const MountEntry* entry = topmost_mount(table, resolve_mount_point(directory));
  return entry == nullptr ? std::nullopt : std::optional(*entry);
}

MountEntry tracklfs_mount_at(const std::string& directory) {
  const std::optional<MountEntry> entry = mount_at(directory);
  if (!entry || !entry->is_tracklfs()) {
    fail(EINVAL,
         "{}: no trackLFS volume is mounted there; findmnt -t fuse.lfs,fuseblk.lfs lists them",
         directory);
  }
  return *entry;
}

// A dead mount's attributes may still be cached, but never its free space.
bool daemon_is_dead(const MountEntry& mount) {
  struct statfs space{};
  return statfs(mount.directory.c_str(), &space) != 0 &&
         (errno == ENOTCONN || errno == ECONNABORTED);
}

std::string file_behind(const MountEntry& mount) {
  std::string path;
  std::ifstream loop(fmt::format("/sys/dev/block/{}/loop/backing_file", mount.device_number));
  std::getline(loop, path);
  return path;
}

}  // namespace tracklfs::device
