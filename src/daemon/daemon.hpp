// A mounted volume, from opening its device to letting umount return.
#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "control/socket/server.hpp"
#include "daemon/abort_guard.hpp"
#include "daemon/options.hpp"
#include "fuse/session.hpp"
#include "maintenance/housekeeper.hpp"

namespace tracklfs::daemon {

class Daemon {
 public:
  // Opens and recovers the volume.
  Daemon(std::string device, MountOptions options);

  // Mounts at a canonical path, calls `ready`, and serves until it is unmounted or signalled.
  // However it ends, it closes the volume.
  void serve(const std::string& directory, const std::function<void()>& ready);

 private:
  void open_device_for_mount();
  void set_read_only(bool read_only);
  bool start(const std::string& directory);
  void add_commands();
  void catch_up_in_background();
  void wait_until_unmounted();
  void unmount_self(Duration grace);
  void shut_down();

  // The kernel does not tell a daemon about remounts, so it follows the list of mounts.
  // This returns whether the volume is writable.
  bool follow_kernel();
  bool try_to_follow_kernel();
  // False if the list also asks for what only a new mount can change.
  bool apply_remount(const std::string& option_list);
  uint64_t trim(Extent range, uint64_t min_bytes, const Progress& progress);

  const std::string name_;
  MountOptions options_;
  std::unique_ptr<device::BlockDevice> device_;
  std::optional<lfs::Volume> volume_;
  std::optional<maintenance::Housekeeper> housekeeper_;
  std::vector<std::thread> housekeepers_;

  int stop_signal_ = -1;
  device::MountEntry mount_;
  control::ControlCommands commands_;
  std::optional<AbortGuard> abort_guard_;
  std::optional<fuse::Session> session_;
  std::optional<control::ControlServer> control_;
  std::future<void> unmounter_;
  std::atomic<bool> closing_ = false;

  std::mutex remount_mutex_;
  std::future<void> catching_up_;
  bool read_only_ = false;
};

}  // namespace tracklfs::daemon
