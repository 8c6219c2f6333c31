#include "daemon/second_mount.hpp"

#include <unistd.h>

#include "base/file_descriptor.hpp"
#include "base/log.hpp"
#include "device/mount_table.hpp"
#include "open/mount_search.hpp"

namespace tracklfs::daemon {
namespace {

// A user's mount can claim any source, so only root's count.
std::optional<device::MountEntry> bindable_mount_of(const std::string& device) {
  const std::optional<device::MountEntry> any = open::mount_of_device(device);
  if (!any || any->owner != 0) {
    return std::nullopt;
  }
  const std::vector<device::MountEntry> table = device::read_mount_table();
  for (const device::MountEntry& mount : table) {
    if (mount.device_number == any->device_number && mount.is_plain &&
        device::topmost_mount(table, mount.directory) == &mount && !device::daemon_is_dead(mount)) {
      return mount;
    }
  }
  return std::nullopt;
}

mount_attr mount_attributes_of(const MountOptions& options) {
  mount_attr attributes{};
  for (const auto& [flag, attribute] :
       {std::pair<unsigned long, uint64_t>{MS_RDONLY, MOUNT_ATTR_RDONLY},
        {MS_NOSUID, MOUNT_ATTR_NOSUID},
        {MS_NODEV, MOUNT_ATTR_NODEV},
        {MS_NOEXEC, MOUNT_ATTR_NOEXEC},
        {MS_NOSYMFOLLOW, MOUNT_ATTR_NOSYMFOLLOW}}) {
    (options.has(flag) ? attributes.attr_set : attributes.attr_clr) |= attribute;
  }
  return attributes;
}

}  // namespace

bool bind_to_first_mount(const std::string& device, const std::string& directory,
                         const MountOptions& options) {
  const std::optional<device::MountEntry> first =
      geteuid() == 0 && !options.foreground ? bindable_mount_of(device) : std::nullopt;
  if (!first) {
    return false;
  }
  if (const auto there = device::mount_at(directory);
      there && there->device_number == first->device_number) {
    fail(EBUSY, "{}: in use: it is already mounted on {}", device, directory);
  }
  if (!options.volume.recover) {
    fail(EBUSY, "{}: in use: it is mounted on {}; unmount that for norecovery", device,
         first->directory);
  }
  if (first->read_only && !options.has(MS_RDONLY)) {
    fail(EBUSY, "{}: in use: it is mounted read-only on {}; add ro, or remount that with rw",
         device, first->directory);
  }
  mount_attr attributes = mount_attributes_of(options);
  const FileDescriptor tree(
      open_tree(AT_FDCWD, first->directory.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC));
  if (!tree || mount_setattr(tree.get(), "", AT_EMPTY_PATH, &attributes, sizeof attributes) != 0 ||
      move_mount(tree.get(), "", AT_FDCWD, directory.c_str(), MOVE_MOUNT_F_EMPTY_PATH) != 0) {
    fail_errno("{}: cannot bind {} there", directory, first->directory);
  }
  if (!same_tuning(options, {})) {
    log(Severity::kWarning, "{}: it shares the daemon of {}, whose options stay as they are",
        directory, first->directory);
  }
  return true;
}

}  // namespace tracklfs::daemon
