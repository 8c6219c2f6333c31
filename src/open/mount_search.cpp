#include "open/mount_search.hpp"

#include <sys/stat.h>

#include "device/mount_table.hpp"
#include "open/open_device.hpp"
#include "open/open_drive.hpp"

namespace tracklfs::open {
namespace {

bool is_one_file(const std::string& first, const std::string& second) {
  struct stat one{};
  struct stat other{};
  return stat(first.c_str(), &one) == 0 && stat(second.c_str(), &other) == 0 &&
         one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

// A copy of an array has the same tag, so none is chosen where there is doubt.
std::optional<device::MountEntry> mount_of_member(const std::string& drive) {
  const std::optional<raid::MemberLabel> label = peek_at_label(drive);
  std::optional<device::MountEntry> found;
  for (const device::MountEntry& mount : device::read_mount_table()) {
    if (!label || device::file_behind(mount).find(label->array.mount_tag()) == std::string::npos) {
      continue;
    }
    if (found && found->device_number != mount.device_number) {
      return std::nullopt;
    }
    found = found.value_or(mount);
  }
  return found && is_in_use(drive) ? found : std::nullopt;
}

}  // namespace

std::optional<device::MountEntry> mount_of_device(const std::string& name) {
  for (const std::string& drive : resolve_drives(name)) {
    if (std::optional<device::MountEntry> mount = mount_of_member(drive)) {
      return mount;
    }
    const std::string path = image_path(drive);
    for (const device::MountEntry& mount : device::read_mount_table()) {
      if (mount.is_tracklfs() &&
          (is_one_file(mount.source, path) || is_one_file(device::file_behind(mount), path))) {
        return mount;
      }
    }
  }
  return std::nullopt;
}

}  // namespace tracklfs::open
