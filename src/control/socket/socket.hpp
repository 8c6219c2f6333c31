// The link between a daemon and its administrator: a Unix socket that carries one JSON object a
// line. The client sends {command, arguments}. The daemon answers with any number of
// {done, total}, and then {result} or {error, message}. When it has closed the volume it sends
// {closed}, with error and message if that failed.
//
// A request may bring open files, whose names it lists under "files". File permissions guard the
// socket, and each side also checks who the other is.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <optional>
#include <string>

#include "base/clock.hpp"
#include "control/socket/address.hpp"
#include "control/socket/open_files.hpp"

namespace tracklfs::control {

// For one thread, but for stop_receiving().
class ControlSocket {
 public:
  explicit ControlSocket(FileDescriptor socket) : socket_(std::move(socket)) {}

  static FileDescriptor listen(const ControlAddress& address);
  // Throws ENOTCONN if the mount's daemon is not there, and EPERM if this user may not reach it.
  static ControlSocket connect(const device::MountEntry& mount);
  // The same two, for the socket of a StatusServer.
  static FileDescriptor listen_to_anyone(const ControlAddress& address);
  static ControlSocket connect_as_anyone(const device::MountEntry& mount);

  uint32_t peer_uid() const;

  // False if the peer has gone, or has stopped reading for seconds.
  bool send(const nlohmann::json& message, const OpenFiles& files = {});
  // The same, but a message that the peer has no room for is dropped.
  bool report(const nlohmann::json& message);
  // False if nothing came in time.
  bool wait_for_message(Duration limit) const;
  // False once the peer has gone, or if what it sent is not an object of at most `max_bytes`.
  bool receive(nlohmann::json& message, size_t max_bytes = SIZE_MAX);
  // Those that came with the messages received so far, in the order sent.
  std::vector<FileDescriptor> take_files() { return std::exchange(received_files_, {}); }

  // Makes receive() return false, from any thread.
  void stop_receiving();
  void hang_up();

 private:
  static std::optional<ControlSocket> find(const device::MountEntry& mount);
  // A daemon of release 0.1, which outlives an upgrade, listens on an abstract name. Nothing guards
  // such a name, so it is sent no files. That daemon opens them itself.
  static std::optional<ControlSocket> find_abstract(const device::MountEntry& mount);

  FileDescriptor socket_;
  bool carries_files_ = true;
  std::string received_;
  std::vector<FileDescriptor> received_files_;
};

// What is said to a user who may not administer the mount.
std::string refusal_text(const device::MountEntry& mount);

}  // namespace tracklfs::control
