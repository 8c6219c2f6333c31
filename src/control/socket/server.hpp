// The daemon's end of the control socket. It serves only root and the mount's owner, and keeps a
// StatusServer for everyone else.
#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <optional>
#include <thread>

#include "base/error.hpp"
#include "control/socket/commands.hpp"
#include "control/socket/status_server.hpp"

namespace tracklfs::control {

// For one thread.
class ControlServer {
 public:
  // `commands` must outlive it.
  ControlServer(const device::MountEntry& mount, const ControlCommands& commands);
  ~ControlServer() { stop(); }

  // Cancels the commands that are running, and waits for them. Clients stay connected.
  void stop();

  // After stop(): tells the clients that the volume is closed, or why it could not be.
  void announce_closed(const std::optional<Error>& failure);

 private:
  struct Client {
    ControlSocket socket;
    std::atomic<bool> finished = false;
    std::thread thread;
  };

  void accept_clients();
  void admit(ControlSocket socket);
  void serve(Client& client);
  nlohmann::json answer(nlohmann::json& request, ControlSocket& socket);

  const device::MountEntry mount_;
  const ControlCommands& commands_;
  const ControlAddress address_;
  std::unique_ptr<StatusServer> status_;  // if there is such a command
  FileDescriptor listener_;
  std::atomic<bool> stopping_ = false;
  std::list<Client> clients_;  // the acceptor's, until that ends
  std::thread acceptor_;
};

}  // namespace tracklfs::control
