#include "control/socket/server.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <nlohmann/json.hpp>

#include "base/units.hpp"

namespace tracklfs::control {
namespace {

constexpr size_t kMaxControlClients = 64;
constexpr size_t kMaxControlRequestBytes = kMiB;
constexpr Duration kProgressInterval = std::chrono::milliseconds(50);

nlohmann::json error_message(int code, std::string_view text) {
  return {{"error", code}, {"message", text}};
}

OpenFiles files_of(const nlohmann::json& request, std::vector<FileDescriptor> descriptors) {
  OpenFiles files;
  for (size_t index = 0; index < descriptors.size(); ++index) {
    files[request.at("files").at(index)] = std::move(descriptors[index]);
  }
  return files;
}

}  // namespace

ControlServer::ControlServer(const device::MountEntry& mount, const ControlCommands& commands)
    : mount_(mount),
      commands_(commands),
      address_(mount),
      status_(commands.contains(kPublicStatusCommand)
                  ? std::make_unique<StatusServer>(address_, commands.at(kPublicStatusCommand))
                  : nullptr),
      listener_(ControlSocket::listen(address_)),
      acceptor_([this] { accept_clients(); }) {}

void ControlServer::stop() {
  if (stopping_.exchange(true)) {
    return;
  }
  status_.reset();
  shutdown(listener_.get(), SHUT_RDWR);
  acceptor_.join();
  listener_ = {};
  for (Client& client : clients_) {
    client.socket.stop_receiving();
    client.thread.join();
  }
}

void ControlServer::announce_closed(const std::optional<Error>& failure) {
  nlohmann::json message =
      failure ? error_message(failure->code(), failure->what()) : nlohmann::json();
  message["closed"] = true;
  for (Client& client : clients_) {
    client.socket.send(message);
  }
}

void ControlServer::accept_clients() {
  while (!stopping_) {
    pollfd entry{.fd = listener_.get(), .events = POLLIN};
    poll(&entry, 1, -1);
    FileDescriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (socket.get() >= 0) {
      admit(ControlSocket(std::move(socket)));
    } else if (!stopping_) {
      system_clock().sleep_for(kProgressInterval);  // out of descriptors, perhaps
    }
  }
}

void ControlServer::admit(ControlSocket socket) {
  std::erase_if(clients_, [](Client& client) {
    const bool finished = client.finished;
    if (finished) {
      client.thread.join();
    }
    return finished;
  });
  if (const uint32_t uid = socket.peer_uid(); uid != 0 && uid != mount_.owner) {
    socket.send(error_message(EPERM, refusal_text(mount_)));
    return;
  }
  if (clients_.size() == kMaxControlClients) {
    socket.send(error_message(
        EAGAIN, mount_.directory + ": too many commands are running; try again later"));
    return;
  }
  Client& client = clients_.emplace_back(std::move(socket));
  try {
    client.thread = std::thread([this, &client] { serve(client); });
  } catch (const std::system_error& error) {
    client.socket.send(
        error_message(EAGAIN, mount_.directory + ": cannot start a thread: " + error.what()));
    clients_.pop_back();
  }
}

void ControlServer::serve(Client& client) {
  nlohmann::json request;
  while (client.socket.receive(request, kMaxControlRequestBytes) && !stopping_ &&
         client.socket.send(answer(request, client.socket))) {
  }
  if (!stopping_) {
    client.socket.hang_up();
    client.finished = true;
  }
}

nlohmann::json ControlServer::answer(nlohmann::json& request, ControlSocket& socket) {
  TimePoint next_report;
  bool client_is_there = true;
  const Progress progress = [&](uint64_t done, uint64_t total) {
    if (const TimePoint now = system_clock().now(); client_is_there && now >= next_report) {
      next_report = now + kProgressInterval;
      client_is_there = socket.report({{"done", done}, {"total", total}});
    }
    return client_is_there && !stopping_;
  };
  try {
    const OpenFiles files = files_of(request, socket.take_files());
    attach_files(request.at("arguments"), files);
    const std::string name = request.at("command");
    const auto command = commands_.find(name);
    if (command == commands_.end()) {
      fail(ENOSYS,
           "{}: its daemon has no command \"{}\"; mount it again to run the installed release",
           mount_.directory, name);
    }
    return {{"result", command->second(request.at("arguments"), progress)}};
  } catch (const Error& error) {
    return error_message(error.code(), error.what());
  } catch (const std::exception& error) {
    return error_message(EINVAL, error.what());
  }
}

}  // namespace tracklfs::control
