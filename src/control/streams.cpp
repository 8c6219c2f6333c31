// Comparing, sending and receiving snapshots. A stream passes through the socket "stream", which
// the caller attaches.
#include <poll.h>
#include <sys/socket.h>

#include "base/printable.hpp"
#include "control/handlers.hpp"
#include "control/socket/open_files.hpp"
#include "lfs/volume.hpp"

namespace tracklfs::control {
namespace {

// Never waits long, so that a stalled pipe cannot hold up an unmount.
class StreamSocket {
 public:
  explicit StreamSocket(const AdminRequest& request)
      : socket_(attached_descriptor(request.arguments, "stream")), progress_(request.progress) {}

  void write(Bytes bytes) {
    while (!bytes.empty()) {
      bytes = bytes.subspan(when_ready(POLLOUT, [&] {
        return send(socket_, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      }));
    }
  }
  size_t read(MutableBytes bytes) {
    return when_ready(POLLIN,
                      [&] { return recv(socket_, bytes.data(), bytes.size(), MSG_DONTWAIT); });
  }
  bool report(uint64_t done, uint64_t total) {
    return carry_on(progress_, done_ = done, total_ = total);
  }

 private:
  template <typename Transfer>
  size_t when_ready(short event, const Transfer& transfer) {
    static constexpr int kPatienceMilliseconds = 100;
    while (true) {
      if (const ssize_t count = transfer(); count >= 0) {
        return count;
      }
      if (errno != EAGAIN && errno != EINTR) {
        fail_errno("the stream has broken off");
      }
      if (!report(done_, total_)) {
        fail(EINTR, "interrupted");
      }
      pollfd entry{.fd = socket_, .events = event};
      poll(&entry, 1, kPatienceMilliseconds);
    }
  }

  int socket_;
  const Progress& progress_;
  uint64_t done_ = 0;
  uint64_t total_ = 0;
};

// Of the root, the kernel remembers for long both the names that it has and those that it lacks.
void drop_root_entries(const AdminRequest& request) {
  static constexpr size_t kEntriesAtOnce = 1024;
  for (uint64_t cookie = 2;;) {
    const auto entries = request.volume().names().list(lfs::kRootInode, cookie, kEntriesAtOnce);
    if (entries.empty()) {
      break;
    }
    for (const lfs::DirectoryEntry& entry : entries) {
      request.kernel_cache.drop_entry(lfs::kRootInode, entry.name);
    }
    cookie = entries.back().cookie;
  }
  request.kernel_cache.drop_inode(lfs::kRootInode);
}

// The kernel gives up its references a little later, and keeps those of files that are in use.
void require_unused_files(const AdminRequest& request) {
  static constexpr Duration kPatience = std::chrono::seconds(3);
  lfs::Volume& volume = request.volume();
  drop_root_entries(request);
  TimePoint deadline;
  InodeNumber last;
  while (const std::optional<InodeNumber> held = volume.inodes().any_referenced()) {
    if (std::exchange(last, *held) != *held) {
      deadline = volume.clock().now() + kPatience;
    } else if (volume.clock().now() > deadline) {
      fail(EBUSY,
           "{} is in use, and a receive replaces the volume's files; close it, or use its copy "
           "under {}",
           printable(volume.names().path_of(*held)), lfs::kSnapshotsName);
    }
    volume.clock().sleep_for(std::chrono::milliseconds(2));
  }
}

const char* change_key(lfs::ChangedPath::Change change) {
  using enum lfs::ChangedPath::Change;
  return change == kAdded ? "added" : change == kRemoved ? "removed" : "modified";
}

}  // namespace

Json handle_snapshot_diff(const AdminRequest& request) {
  const Json& arguments = request.arguments;
  std::optional<BlockIndex> from = BlockIndex{arguments.value("from", uint64_t{0})};
  Json changes = Json::array();
  for (const lfs::ChangedPath& changed : request.volume().streams().diff(
           arguments.at("old").get<std::string>(), arguments.at("new").get<std::string>(), from)) {
    changes.push_back({{"change", change_key(changed.change)}, {"path", printable(changed.path)}});
  }
  return {{"changes", std::move(changes)}, {"next", from ? Json(from->value) : Json()}};
}

Json handle_send(const AdminRequest& request) {
  StreamSocket socket(request);
  const Json since = request.arguments.value("since", Json());
  const lfs::StreamForm form = request.arguments.value("plain", false) ? lfs::StreamForm::kPlain
                                                                       : lfs::StreamForm::kAsStored;
  return {
      {"stream_bytes", request.volume().streams().send(
                           request.arguments.at("name").get<std::string>(),
                           since.is_null() ? std::nullopt : std::optional(since.get<std::string>()),
                           std::bind_front(&StreamSocket::write, &socket),
                           std::bind_front(&StreamSocket::report, &socket), form)}};
}

Json handle_receive(const AdminRequest& request) {
  StreamSocket socket(request);
  const lfs::Streams::Received received = request.volume().streams().receive(
      std::bind_front(&StreamSocket::read, &socket),
      std::bind_front(&StreamSocket::report, &socket), [&] { require_unused_files(request); });
  drop_root_entries(request);
  request.kernel_cache.drop_inode(lfs::kSnapshotsInode);
  return {{"name", received.snapshot.name}, {"stream_bytes", received.bytes}};
}

}  // namespace tracklfs::control
