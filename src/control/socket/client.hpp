// The administrator's end of the control socket.
#pragma once

#include <string>

#include "base/progress.hpp"
#include "control/socket/socket.hpp"

namespace tracklfs::control {

// For one thread.
class ControlClient {
 public:
  explicit ControlClient(const device::MountEntry& mount);

  // Runs a command in the daemon, and throws what it throws. While it runs, `progress` is called
  // several times a second. If that returns false, the command is cancelled, this throws EINTR,
  // and the client is of no more use.
  nlohmann::json call(const std::string& command, const nlohmann::json& arguments,
                      const Progress& progress = {}, const OpenFiles& files = {});

  // Unmounts, and returns once the daemon has closed the volume and let go of the device. Throws
  // if the volume is busy, stays mounted somewhere else, or could not be closed cleanly.
  void unmount();
  // Returns once the daemon has ended, in whatever way.
  void wait_for_end();

 private:
  nlohmann::json next_answer(const Progress& progress);

  device::MountEntry mount_;
  ControlSocket socket_;
};

}  // namespace tracklfs::control
