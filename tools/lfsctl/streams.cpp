// lfsctl send, receive and snapshot diff.
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "lfsctl/commands.hpp"
#include "lfsctl/output.hpp"
#include "lfsctl/target.hpp"

namespace tracklfs::lfsctl {
namespace {

// Carries a stream between stdin or stdout and a socket for the volume. The daemon never gets the
// file itself, which might lie on its own mount, or block for ever.
class Pump {
 public:
  enum class Direction { kToStdout, kFromStdin };

  explicit Pump(Direction direction) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      fail_errno("cannot make a socket");
    }
    near_ = FileDescriptor(ends[0]);
    files_["stream"] = FileDescriptor(ends[1]);
    std::signal(SIGPIPE, SIG_IGN);
    thread_ = std::thread([this, direction] {
      direction == Direction::kToStdout ? copy(near_.get(), STDOUT_FILENO)
                                        : copy(STDIN_FILENO, near_.get());
    });
  }
  Pump(const Pump&) = delete;
  Pump& operator=(const Pump&) = delete;
  ~Pump() { stop(); }

  const control::OpenFiles& files() const { return files_; }

  // Once all that the volume has written is out. Returns the errno value that stopped it, or 0.
  int stop() {
    if (thread_.joinable()) {
      shutdown(files_["stream"].get(), SHUT_RDWR);
      thread_.join();
    }
    return error_;
  }

 private:
  // It ends when the socket is shut down, even while stdin is silent.
  void copy(int from, int to) {
    std::vector<std::byte> buffer(kMiB);
    while (true) {
      std::array<pollfd, 2> entries{{{.fd = from, .events = POLLIN}, {.fd = near_.get()}}};
      if (poll(entries.data(), entries.size(), -1) < 0) {
        continue;
      }
      const ssize_t count = entries[0].revents != 0 ? read(from, buffer.data(), buffer.size()) : 0;
      if (count <= 0 || !write_all(to, std::span(buffer).first(count))) {
        error_ = count == 0 ? 0 : errno;
        shutdown(near_.get(), SHUT_RDWR);
        return;
      }
    }
  }

  static bool write_all(int to, Bytes bytes) {
    while (!bytes.empty()) {
      const ssize_t count = write(to, bytes.data(), bytes.size());
      if (count < 0) {
        return false;
      }
      bytes = bytes.subspan(count);
    }
    return true;
  }

  FileDescriptor near_;
  control::OpenFiles files_;
  int error_ = 0;
  std::thread thread_;
};

int send_snapshot(const cli::Arguments& arguments) {
  if (isatty(STDOUT_FILENO) != 0) {
    throw cli::UsageError(
        "a stream is not text; pipe it to lfsctl receive, or redirect it to a file");
  }
  Target target(arguments.operand(0));
  const std::optional<std::string> since = arguments.text("since");
  Pump pump(Pump::Direction::kToStdout);
  const auto require_written = [&] {
    if (const int error = pump.stop(); error != 0) {
      fail(error, "cannot write the stream: {}", error_text(error));
    }
  };
  try {
    target.work("Sending", "send",
                {{"name", arguments.operand(1)},
                 {"since", since ? Json(*since) : Json()},
                 {"plain", arguments.has("plain")}},
                pump.files());
  } catch (const Error&) {
    require_written();  // if that is the cause
    throw;
  }
  require_written();
  return 0;
}

Rows receive_rows(const Json& result) {
  return {{"Received", result.at("name")}, {"Stream", size_text(result.at("stream_bytes"))}};
}

int receive_snapshot(const cli::Arguments& arguments) {
  if (isatty(STDIN_FILENO) != 0) {
    throw cli::UsageError("it reads a stream from stdin; pipe lfsctl send to it");
  }
  Target target(arguments.operand(0), Target::Access::kWrite);
  Pump pump(Pump::Direction::kFromStdin);
  try {
    print_result(arguments, target.work("Receiving", "receive", Json::object(), pump.files()),
                 receive_rows);
  } catch (const Error& failure) {
    if (const int error = pump.stop(); error != 0 && error != EPIPE && error != ECONNRESET) {
      fail(error, "cannot read the stream: {}", error_text(error));
    }
    fail(failure.code(), "{}: {}", target.name(),
         failure.code() == EINTR ? "interrupted" : failure.what());
  }
  return 0;
}

int diff_snapshots(const cli::Arguments& arguments) {
  Target target(arguments.operand(0));
  const Json names{{"old", arguments.operand(1)}, {"new", arguments.operand(2)}};
  std::optional<JsonListing> listing;
  target.for_each_batch("", "snapshot_diff", names, [&](const Json& batch) {
    if (arguments.has("json") && !listing) {
      listing.emplace(names, "changes");
    }
    for (const Json& changed : batch.at("changes")) {
      const Json& change = changed.at("change");
      if (listing) {
        listing->add(json_text(changed));
      } else {
        fmt::print("{} {}\n",
                   change == "added"     ? '+'
                   : change == "removed" ? '-'
                                         : 'M',
                   changed.at("path").get<std::string>());
      }
    }
    flush_output();
  });
  if (listing) {
    listing->finish();
  }
  return 0;
}

}  // namespace

cli::Command send_command() {
  return {
      .name = "send",
      .purpose = "Write a snapshot to stdout, as a stream for lfsctl receive",
      .operands = {"TARGET", "NAME"},
      .options = {{"since", "OLD",
                   "send only what changed since this snapshot, which the receiver has"},
                  {"plain", "",
                   "unpack compressed data, and leave out the settings of compression"}},
      .run = send_snapshot,
  };
}

cli::Command receive_command() {
  return {
      .name = "receive",
      .purpose = "Read a stream from stdin, and end with its snapshot",
      .operands = {"TARGET"},
      .options = {kJsonOption},
      .run = receive_snapshot,
      .details =
          "The volume's files become those of the snapshot. A full stream needs an empty volume, "
          "and\n"
          "an incremental one files that have not changed since its base. If it fails or is\n"
          "interrupted, nothing changes: repeat it.",
  };
}

cli::Command snapshot_diff_command() {
  return {
      .name = "diff",
      .purpose = "List the paths that differ between two snapshots",
      .operands = {"TARGET", "OLD", "NEW"},
      .options = {kJsonOption},
      .run = diff_snapshots,
      .details =
          "A line begins with + for added, - for removed, or M for modified. A rename is "
          "a\nremoval and an addition.",
  };
}

}  // namespace tracklfs::lfsctl
