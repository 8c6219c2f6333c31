#include "control/socket/status_server.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace tracklfs::control {
namespace {

// However often anyone asks, the volume's lock is left to its programs.
constexpr Duration kRestBetweenAnswers = std::chrono::milliseconds(20);
// Those who wait together share an answer, so that one user's crowd does not starve a monitor.
constexpr unsigned kCallersPerAnswer = 128;

}  // namespace

StatusServer::StatusServer(const ControlAddress& address, ControlHandler handler)
    : handler_(std::move(handler)),
      listener_(ControlSocket::listen_to_anyone(address)),
      thread_([this] { serve(); }) {}

StatusServer::~StatusServer() {
  stopping_ = true;
  shutdown(listener_.get(), SHUT_RDWR);
  thread_.join();
}

void StatusServer::serve() {
  while (!stopping_) {
    pollfd entry{.fd = listener_.get(), .events = POLLIN};
    poll(&entry, 1, -1);
    answer_those_waiting();
    if (!stopping_) {
      std::this_thread::sleep_for(kRestBetweenAnswers);
    }
  }
}

void StatusServer::answer_those_waiting() const {
  nlohmann::json message;
  for (unsigned count = 0; count < kCallersPerAnswer; ++count) {
    FileDescriptor caller(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!caller) {
      return;
    }
    if (count == 0) {
      message = answer();
    }
    ControlSocket(std::move(caller)).send(message);  // it fits in the socket's buffer
  }
}

// An error's own words might name a file.
nlohmann::json StatusServer::answer() const {
  try {
    return {{"result", handler_(nlohmann::json::object(), {})}};
  } catch (const std::exception&) {
    return {{"error", EIO}, {"message", "its state cannot be read; run lfsctl health as root"}};
  }
}

void fail_unanswered(const device::MountEntry& mount) {
  fail(ETIMEDOUT, "{}: its daemon does not answer; see the system log", mount.directory);
}

nlohmann::json read_public_status(const device::MountEntry& mount, Duration timeout) {
  ControlSocket socket = ControlSocket::connect_as_anyone(mount);
  if (!socket.wait_for_message(timeout)) {
    fail_unanswered(mount);
  }
  nlohmann::json message;
  if (!socket.receive(message)) {
    fail(ENOTCONN, "{}: its daemon ended without an answer; see the system log", mount.directory);
  }
  if (message.contains("error")) {
    fail(message["error"].get<int>(), "{}: {}", mount.directory,
         message.at("message").get<std::string>());
  }
  return std::move(message.at("result"));
}

}  // namespace tracklfs::control
