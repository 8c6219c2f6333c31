#include "device/udev_lock.hpp"

#include <sys/file.h>
#include <sys/stat.h>

#include <thread>

#include "base/clock.hpp"
#include "device/sysfs_disk.hpp"

namespace tracklfs::device {

// udev takes a shared flock() on the whole disk while it probes, so that is worth waiting for. An
// exclusive one keeps udev away already, and its holder may be waiting for this program, as
// systemd-makefs and "udevadm lock" do.
FileDescriptor keep_udev_away(const std::string& path) {
  static constexpr Duration kTimeout = std::chrono::seconds(10);
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISBLK(status.st_mode)) {
    return {};
  }
  FileDescriptor disk = FileDescriptor::try_open(SysfsDisk(status.st_rdev).drive_node(), O_RDONLY);
  const TimePoint deadline = system_clock().now() + kTimeout;
  while (flock(disk.get(), LOCK_EX | LOCK_NB) != 0) {
    if (flock(disk.get(), LOCK_SH | LOCK_NB) != 0 || system_clock().now() >= deadline) {
      return {};
    }
    flock(disk.get(), LOCK_UN);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return disk;
}

}  // namespace tracklfs::device
