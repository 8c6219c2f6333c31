// The socket on which any user may learn how a volume is doing. It reads nothing from its callers
// and waits for none: each gets one message, {result} or {error, message}, and is hung up on.
#pragma once

#include <atomic>
#include <thread>

#include "control/socket/commands.hpp"
#include "control/socket/socket.hpp"

namespace tracklfs::control {

// The command whose result it sends.
inline constexpr const char* kPublicStatusCommand = "public_status";

class StatusServer {
 public:
  StatusServer(const ControlAddress& address, ControlHandler handler);
  StatusServer(const StatusServer&) = delete;
  StatusServer& operator=(const StatusServer&) = delete;
  ~StatusServer();

 private:
  void serve();
  void answer_those_waiting() const;
  nlohmann::json answer() const;

  const ControlHandler handler_;
  const FileDescriptor listener_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

// Throws ETIMEDOUT.
[[noreturn]] void fail_unanswered(const device::MountEntry& mount);

// Throws ENOTCONN if the mount's daemon has died, ETIMEDOUT if it hangs, and EPERM if it has no
// such socket.
nlohmann::json read_public_status(const device::MountEntry& mount, Duration timeout);

}  // namespace tracklfs::control
