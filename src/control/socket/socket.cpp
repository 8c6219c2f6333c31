#include "control/socket/socket.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <nlohmann/json.hpp>

#include <array>
#include <cstring>
#include <fstream>
#include <span>

#include "base/error.hpp"

namespace tracklfs::control {
namespace {

constexpr int kSendTimeoutMs = 10'000;
constexpr int kConnectAttempts = 50;
constexpr Duration kConnectInterval = std::chrono::milliseconds(10);

using FileSpace = std::array<std::byte, CMSG_SPACE(kMaxOpenFiles * sizeof(int))>;

// Applies bind() or connect() to a new socket. The result is closed if that fails. A path that
// begins with a zero byte is an abstract name.
FileDescriptor open_unix_socket(std::string_view path,
                                int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const auto size = static_cast<socklen_t>(
      offsetof(sockaddr_un, sun_path) + path.copy(address.sun_path, sizeof address.sun_path - 1));
  FileDescriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0) {
    return {};
  }
  return socket;
}

ssize_t send_with_files(int socket, std::string_view text, const std::vector<int>& files) {
  iovec part{const_cast<char*>(text.data()), text.size()};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1};
  alignas(cmsghdr) FileSpace space{};
  if (const size_t size = files.size() * sizeof(int); size > 0) {
    message.msg_control = space.data();
    message.msg_controllen = CMSG_SPACE(size);
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(size);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), files.data(), size);
  }
  return sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

ssize_t receive_with_files(int socket, std::span<char> text, std::vector<FileDescriptor>& files) {
  iovec part{text.data(), text.size()};
  alignas(cmsghdr) FileSpace space{};
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = space.data(),
                 .msg_controllen = space.size()};
  const ssize_t size = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
  const cmsghdr* header = size > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (header != nullptr && header->cmsg_type == SCM_RIGHTS) {
    std::vector<int> numbers((header->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(numbers.data(), CMSG_DATA(header), numbers.size() * sizeof(int));
    for (const int number : numbers) {
      files.emplace_back(number);
    }
  }
  return size;
}

// Says which of `events`, or of the errors, came within the limit. A negative limit is none.
int await_socket(int socket, short events, int limit_ms) {
  pollfd entry{.fd = socket, .events = events};
  while (poll(&entry, 1, limit_ms) < 0 && errno == EINTR) {
  }
  return entry.revents;
}

}  // namespace

std::string refusal_text(const device::MountEntry& mount) {
  return mount.directory + ": only root and the user who mounted it may do this";
}

FileDescriptor ControlSocket::listen(const ControlAddress& address) {
  FileDescriptor socket = open_unix_socket(address.path(), ::bind);
  if (socket.get() < 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    fail_errno("{}: cannot make the socket for lfsctl", address.path());
  }
  address.publish();
  return socket;
}

FileDescriptor ControlSocket::listen_to_anyone(const ControlAddress& address) {
  const std::string path = ControlAddress::status_path(address.path());
  FileDescriptor socket = open_unix_socket(path, ::bind);
  if (!socket || ::listen(socket.get(), SOMAXCONN) != 0 || chmod(path.c_str(), 0666) != 0) {
    fail_errno("{}: cannot make the socket for monitors", path);
  }
  return socket;
}

ControlSocket ControlSocket::connect_as_anyone(const device::MountEntry& mount) {
  for (const std::string& path : ControlAddress::candidates(mount)) {
    FileDescriptor socket = open_unix_socket(ControlAddress::status_path(path), ::connect);
    if (!socket && errno == ECONNREFUSED) {
      fail(ENOTCONN, "{}: its daemon has died; unmount it, and mount it anew", mount.directory);
    }
    if (!socket && errno == EAGAIN) {
      fail(EAGAIN, "{}: too many are asking its daemon; try again later", mount.directory);
    }
    if (ControlSocket candidate(std::move(socket)); candidate.peer_uid() == mount.owner) {
      return candidate;
    }
  }
  fail(EPERM, "{}", refusal_text(mount));
}

std::optional<ControlSocket> ControlSocket::find(const device::MountEntry& mount) {
  for (const std::string& path : ControlAddress::candidates(mount)) {
    FileDescriptor socket = open_unix_socket(path, ::connect);
    if (!socket && errno == EACCES) {
      fail(EPERM, "{}", refusal_text(mount));
    }
    if (ControlSocket candidate(std::move(socket)); candidate.peer_uid() == mount.owner) {
      return candidate;
    }
  }
  return std::nullopt;
}

std::optional<ControlSocket> ControlSocket::find_abstract(const device::MountEntry& mount) {
  const std::string prefix = fmt::format("@tracklfs/{}/", mount.device_number);
  std::ifstream sockets("/proc/net/unix");
  for (std::string line; std::getline(sockets, line);) {
    const size_t at = line.find(prefix);
    if (at == std::string::npos) {
      continue;
    }
    line[at] = '\0';
    ControlSocket candidate(open_unix_socket(line.substr(at), ::connect));
    if (candidate.peer_uid() == mount.owner) {
      candidate.carries_files_ = false;
      return candidate;
    }
  }
  return std::nullopt;
}

ControlSocket ControlSocket::connect(const device::MountEntry& mount) {
  // A mount is listed a moment before its daemon can listen.
  for (int attempt = 0; attempt < kConnectAttempts; ++attempt) {
    if (std::optional<ControlSocket> socket = find(mount)) {
      return std::move(*socket);
    }
    system_clock().sleep_for(kConnectInterval);
  }
  if (std::optional<ControlSocket> socket = find_abstract(mount)) {
    return std::move(*socket);
  }
  fail(ENOTCONN,
       "{}: its daemon has died, or has its socket in a /run or /tmp that is hidden from here; run "
       "this where the volume was mounted, or mount it anew",
       mount.directory);
}

uint32_t ControlSocket::peer_uid() const {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket_.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.uid
                                                                               : UINT32_MAX;
}

bool ControlSocket::send(const nlohmann::json& message, const OpenFiles& files) {
  invariant(files.size() <= kMaxOpenFiles, "a command names few files");
  std::vector<int> unsent_files;
  for (const auto& [name, file] : files) {
    if (carries_files_) {
      unsent_files.push_back(file.get());
    }
  }
  // File names need not be UTF-8.
  const std::string line =
      message.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent = send_with_files(socket_.get(), rest, unsent_files);
    if (sent >= 0) {
      rest.remove_prefix(sent);
      unsent_files.clear();
    } else if (errno != EAGAIN || await_socket(socket_.get(), POLLOUT, kSendTimeoutMs) == 0) {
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
    const ssize_t size = receive_with_files(socket_.get(), piece, received_files_);
    if (size <= 0 || received_.size() + size > max_bytes ||
        received_files_.size() > kMaxOpenFiles) {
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

}  // namespace tracklfs::control
