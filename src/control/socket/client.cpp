#include "control/socket/client.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "device/unmount.hpp"

namespace tracklfs::control {
namespace {

constexpr Duration kCancellationInterval = std::chrono::milliseconds(100);

nlohmann::json request_message(const std::string& command, const nlohmann::json& arguments) {
  return {{"command", command}, {"arguments", arguments}};
}

}  // namespace

ControlClient::ControlClient(const device::MountEntry& mount)
    : mount_(mount), socket_(ControlSocket::connect(mount)) {}

// Where sending fails, the daemon's last message says why.
nlohmann::json ControlClient::call(const std::string& command, const nlohmann::json& arguments,
                                   const Progress& progress, const OpenFiles& files) {
  nlohmann::json request = request_message(command, arguments);
  for (const auto& [name, file] : files) {
    request["files"].push_back(name);
  }
  socket_.send(request, files);
  nlohmann::json answer = next_answer(progress);
  if (answer.contains("closed")) {
    fail(ENOTCONN, "{}: it has been unmounted", mount_.directory);
  }
  return std::move(answer.at("result"));
}

void ControlClient::unmount() {
  call("is_mounted", {});  // from now on the daemon knows this client, and will take leave of it
  device::unmount_directory(mount_.directory);
  socket_.send(request_message("is_mounted", {}));
  for (auto answer = next_answer({}); !answer.contains("closed"); answer = next_answer({})) {
    if (answer.at("result") == true) {
      fail(EBUSY,
           "{}: unmounted here, but the volume is still in use through a bind mount or another "
           "mount namespace; unmount it there too",
           mount_.directory);
    }
  }
}

void ControlClient::wait_for_end() {
  for (nlohmann::json message; socket_.receive(message);) {
    if (message.contains("error") && !message.contains("closed")) {
      throw Error(message["error"], message.at("message"));
    }
  }
}

nlohmann::json ControlClient::next_answer(const Progress& progress) {
  uint64_t done = 0;
  uint64_t total = 0;
  while (true) {
    if (socket_.wait_for_message(kCancellationInterval)) {
      nlohmann::json message;
      if (!socket_.receive(message)) {
        fail(ENOTCONN, "{}: its daemon ended without an answer; see the system log",
             mount_.directory);
      }
      if (message.contains("error")) {
        throw Error(message["error"], message.at("message"));
      }
      if (!message.contains("done")) {
        return message;
      }
      done = message["done"];
      total = message.at("total");
    }
    if (!carry_on(progress, done, total)) {
      socket_.hang_up();
      fail(EINTR, "{}: interrupted", mount_.directory);
    }
  }
}

}  // namespace tracklfs::control
