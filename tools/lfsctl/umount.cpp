#include <filesystem>

#include "base/log.hpp"
#include "device/unmount.hpp"
#include "lfsctl/commands.hpp"

namespace tracklfs::lfsctl {
namespace {

int unmount_volume(const cli::Arguments& arguments) {
  const std::string& name = arguments.operand(0);
  std::error_code error;
  // A directory inside a volume does not stand for it here: that would be too easy a slip.
  const std::optional<device::MountEntry> mount = std::filesystem::is_directory(name, error)
                                                      ? device::tracklfs_mount_at(name)
                                                      : mount_named(name);
  if (!mount) {
    fail(EINVAL, "{}: not mounted; findmnt -t fuse.lfs,fuseblk.lfs lists what is", name);
  }
  std::optional<control::ControlClient> client;
  try {
    client.emplace(*mount);
  } catch (const Error&) {
    device::unmount_directory(mount->directory);
    log(Severity::kWarning, "{}: unmounted, but its daemon could not be reached", mount->directory);
  }
  if (client) {
    client->unmount();
  }
  if (arguments.has("json")) {
    fmt::print("{}\n",
               json_text({{"unmounted", mount->directory}, {"closed", client.has_value()}}));
  }
  return 0;
}

}  // namespace

cli::Command umount_command() {
  return {
      .name = "umount",
      .purpose = "Unmount, and wait until the volume is closed",
      .operands = {"TARGET"},
      .options = {kJsonOption},
      .run = unmount_volume,
  };
}

}  // namespace tracklfs::lfsctl
