#include "device/mount_table.hpp"
#include "lfsctl/commands.hpp"

namespace tracklfs::lfsctl {
namespace {

constexpr Duration kIntervalWithoutSocket = std::chrono::seconds(5);

// The socket only says when to look: a daemon that cannot be reached may be serving all the same.
int wait_for_daemon(const cli::Arguments& arguments) {
  const device::MountEntry mount = device::tracklfs_mount_at(arguments.operand(0));
  const auto is_mounted = [&] {
    const std::optional<device::MountEntry> now = device::mount_at(mount.directory);
    return now && now->device_number == mount.device_number;
  };
  while (is_mounted()) {
    if (device::daemon_is_dead(mount)) {
      fail(ENOTCONN, "{}: its daemon has died; unmount it, and mount it again", mount.directory);
    }
    try {
      control::ControlClient(mount).wait_for_end();
    } catch (const Error&) {
      if (!device::daemon_is_dead(mount)) {
        system_clock().sleep_for(kIntervalWithoutSocket);
      }
    }
  }
  return 0;
}

}  // namespace

cli::Command wait_command() {
  return {
      .name = "wait",
      .purpose = "Wait until a mount's daemon ends, and fail if it died",
      .operands = {"DIR"},
      .run = wait_for_daemon,
  };
}

}  // namespace tracklfs::lfsctl
