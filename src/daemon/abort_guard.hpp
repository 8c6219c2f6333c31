// Cuts a mount's connection when its daemon is killed.
//
// The kernel does that by itself once the daemon's last thread has ended. But a thread that has
// asked it to drop pages or names cannot be killed while it waits for other requests, which nobody
// is left to serve. So a second process, a shell, waits for the daemon's death.
#pragma once

#include <future>

#include "device/mountinfo.hpp"

namespace tracklfs::daemon {

class AbortGuard {
 public:
  // Throws if the connection's control file cannot be had, or no process.
  AbortGuard(const device::MountEntry& mount, int channel);
  // This cuts the connection too, so it must outlive the session.
  ~AbortGuard();

 private:
  std::promise<void> ending_;
  std::future<void> holder_;
};

}  // namespace tracklfs::daemon
