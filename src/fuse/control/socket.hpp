// The link between a daemon and its administrator: a Unix socket that carries one JSON object a
// line. The client sends {command, arguments}. The daemon answers with any number of
// {done, total}, and then {result} or {error, message}. When it has closed the volume it sends
// {closed}, with error and message if that failed.
//
// The socket's name is abstract, so nothing is left behind. It is the mount's device number and a
// random part, so nobody can take it first. Each side checks who the other is.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <optional>
#include <string>

#include "base/clock.hpp"
#include "device/file_descriptor.hpp"
#include "fuse/mount_table.hpp"

namespace lfs {

// For one thread, but for stop_receiving().
class ControlSocket {
 public:
  explicit ControlSocket(FileDescriptor socket) : socket_(std::move(socket)) {}

  static FileDescriptor listen(const MountEntry& mount);
  // Throws ENOTCONN if the mount's daemon is not there.
  static ControlSocket connect(const MountEntry& mount);

  uint32_t peer_uid() const;

  // False if the peer has gone, or has stopped reading for seconds.
  bool send(const nlohmann::json& message);
  // The same, but a message that the peer has no room for is dropped.
  bool report(const nlohmann::json& message);
  // False if nothing came in time.
  bool wait_for_message(Duration limit) const;
  // False once the peer has gone, or if what it sent is not an object of at most `max_bytes`.
  bool receive(nlohmann::json& message, size_t max_bytes = SIZE_MAX);

  // Makes receive() return false, from any thread.
  void stop_receiving();
  void hang_up();

 private:
  static std::optional<ControlSocket> find(const MountEntry& mount);

  FileDescriptor socket_;
  std::string received_;
};

}  // namespace lfs
