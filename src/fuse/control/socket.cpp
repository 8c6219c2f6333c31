#include "fuse/control/socket.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <nlohmann/json.hpp>

#include <array>
#include <fstream>
#include <random>

#include "base/error.hpp"

namespace lfs {
namespace {

constexpr int kSendPatienceMs = 10'000;
constexpr int kConnectAttempts = 50;
constexpr Duration kConnectInterval = std::chrono::milliseconds(10);

std::string socket_name_prefix(const MountEntry& mount) {
  return fmt::format("@tracklfs/{}/", mount.device_number);
}

// Applies bind() or connect() to a new socket. The result is closed if that fails.
FileDescriptor open_abstract_socket(std::string_view name,
                                    int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t length = 1 + name.copy(address.sun_path + 1, sizeof address.sun_path - 1, 1);
  FileDescriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + length);
  if (attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0) {
    return {};
  }
  return socket;
}

// Says which of `events`, or of the errors, came within the limit. A negative limit is none.
int await_socket(int socket, short events, int limit_ms) {
  pollfd entry{.fd = socket, .events = events};
  while (poll(&entry, 1, limit_ms) < 0 && errno == EINTR) {
  }
  return entry.revents;
}

}  // namespace

FileDescriptor ControlSocket::listen(const MountEntry& mount) {
  std::random_device random;
  const std::string name =
      fmt::format("{}{:08x}{:08x}", socket_name_prefix(mount), random(), random());
  FileDescriptor socket = open_abstract_socket(name, ::bind);
  if (socket.get() < 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    fail_errno("{}: cannot make the socket for lfsctl", mount.directory);
  }
  return socket;
}

std::optional<ControlSocket> ControlSocket::find(const MountEntry& mount) {
  const std::string prefix = socket_name_prefix(mount);
  std::ifstream sockets("/proc/net/unix");
  for (std::string line; std::getline(sockets, line);) {
    const size_t at = line.find(prefix);
    if (at == std::string::npos) {
      continue;
    }
    ControlSocket candidate(open_abstract_socket(line.substr(at), ::connect));
    if (candidate.peer_uid() == mount.owner) {
      return candidate;
    }
  }
  return std::nullopt;
}

ControlSocket ControlSocket::connect(const MountEntry& mount) {
  // A mount is listed a moment before its daemon can listen.
  for (int attempt = 0; attempt < kConnectAttempts; ++attempt) {
    if (std::optional<ControlSocket> socket = find(mount)) {
      return std::move(*socket);
    }
    system_clock().sleep_for(kConnectInterval);
  }
  fail(ENOTCONN,
       "{}: its daemon has died, or runs in another network namespace; if it has died, unmount "
       "the volume and mount it again",
       mount.directory);
}

uint32_t ControlSocket::peer_uid() const {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket_.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.uid
                                                                               : UINT32_MAX;
}

bool ControlSocket::send(const nlohmann::json& message) {
  // File names need not be UTF-8.
  const std::string line =
      message.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent =
        ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0) {
      rest.remove_prefix(sent);
    } else if (errno != EAGAIN || await_socket(socket_.get(), POLLOUT, kSendPatienceMs) == 0) {
      return false;
    }
  }
  return true;
}

bool ControlSocket::report(const nlohmann::json& message) {
  return await_socket(socket_.get(), POLLOUT, 0) == 0 || send(message);
}

bool ControlSocket::wait_for_message(Duration limit) const {
  return !received_.empty() ||
         await_socket(socket_.get(), POLLIN, static_cast<int>(to_milliseconds(limit))) != 0;
}

bool ControlSocket::receive(nlohmann::json& message, size_t max_bytes) {
  size_t end = received_.find('\n');
  while (end == std::string::npos) {
    std::array<char, 65536> piece;
    await_socket(socket_.get(), POLLIN, -1);
    const ssize_t size = recv(socket_.get(), piece.data(), piece.size(), 0);
    if (size <= 0 || received_.size() + size > max_bytes) {
      return false;
    }
    received_.append(piece.data(), size);
    end = received_.find('\n', received_.size() - size);
  }
  message = nlohmann::json::parse(std::string_view(received_).substr(0, end), nullptr, false);
  received_.erase(0, end + 1);
  return message.is_object();
}

void ControlSocket::stop_receiving() {
  shutdown(socket_.get(), SHUT_RD);
}

void ControlSocket::hang_up() {
  shutdown(socket_.get(), SHUT_RDWR);
}

}  // namespace lfs
