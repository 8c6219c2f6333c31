#include "device/mount_table.hpp"
#include "lfsctl/commands.hpp"

namespace tracklfs::lfsctl {
namespace {

constexpr Duration kIntervalWithoutSocket = std::chrono::seconds(5);

bool is_still_mounted(const device::MountEntry& mount) {
  const std::optional<device::MountEntry> now = device::mount_at(mount.directory);
  return now && now->device_number == mount.device_number;
}

// False if the daemon cannot be reached.
bool wait_on_socket(const device::MountEntry& mount) {
  try {
    control::ControlClient(mount).wait_for_end();
    return true;
  } catch (const Error&) {
    return false;
  }
}

// The socket only says when to look: a daemon that cannot be reached may be serving all the same.
// Looking makes the mount busy for a moment, so it comes second.
int wait_for_daemon(const cli::Arguments& arguments) {
  const std::string& directory = arguments.operand(0);
  const std::optional<device::MountEntry> mount = device::mount_at(directory);
  if (!mount || !mount->is_tracklfs()) {
    throw cli::UsageError(directory + ": no trackLFS volume is mounted there");
  }
  while (true) {
    const bool reached = wait_on_socket(*mount);
    if (!is_still_mounted(*mount)) {
      return 0;
    }
    if (device::daemon_is_dead(*mount)) {
      fail(ENOTCONN, "{}: its daemon has died; unmount it, and mount it again", mount->directory);
    }
    if (!reached) {
      system_clock().sleep_for(kIntervalWithoutSocket);
    }
  }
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
