#include "daemon/abort_guard.hpp"

#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <string>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "base/spawn.hpp"
#include "fuse/session.hpp"

namespace tracklfs::daemon {
namespace {

// Any write to the control file aborts the connection.
constexpr const char* kGuardScript = "cd /; trap '' HUP INT TERM; read -r _; echo";

// Root mounts the control files for itself, since containers lack them.
FileDescriptor open_connections_folder() {
  const FileDescriptor context(fsopen("fusectl", FSOPEN_CLOEXEC));
  if (context && fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) == 0) {
    return FileDescriptor(fsmount(context.get(), FSMOUNT_CLOEXEC, 0));
  }
  return FileDescriptor::open("/sys/fs/fuse/connections", O_PATH);
}

FileDescriptor open_abort_file(const device::MountEntry& mount, int channel) {
  constexpr unsigned kMinorBits = 20;
  const std::string& number = mount.device_number;
  const std::string path =
      fmt::format("{}/abort", std::stoul(number) << kMinorBits |
                                  std::stoul(number.substr(number.find(':') + 1)));
  FileDescriptor file(openat(open_connections_folder().get(), path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file) {
    fail_errno("/sys/fs/fuse/connections/{}", path);
  }
  if (!fuse::is_channel_connected(channel)) {
    fail(ENODEV, "{}: it has been unmounted", mount.directory);  // the file may be another mount's
  }
  return file;
}

// The shell reads a pipe that this thread alone holds open. So it sees the end as soon as this
// thread is killed, whatever the others are waiting for.
pid_t start_guard(int abort_file, FileDescriptor& lifeline) {
  if (close_range(abort_file + 1, UINT_MAX, CLOSE_RANGE_UNSHARE) != 0 ||
      close_range(0, abort_file - 1, 0) != 0) {
    fail_errno("cannot give a thread its own descriptors");
  }
  // These take the numbers of the standard streams, which the others must not have.
  const std::array nulls{FileDescriptor::open("/dev/null", O_RDWR),
                         FileDescriptor::open("/dev/null", O_RDWR),
                         FileDescriptor::open("/dev/null", O_RDWR)};
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    fail_errno("cannot make a pipe");
  }
  const FileDescriptor input(ends[0]);
  lifeline = FileDescriptor(ends[1]);
  const std::optional<pid_t> guard =
      try_spawn("/bin/sh", {"sh", "-c", kGuardScript, "tracklfs-guard"},
                {.input = input.get(),
                 .output = abort_file,
                 .errors = nulls[0].get(),
                 .own_process_group = true});
  if (!guard) {
    fail_errno("cannot run /bin/sh");
  }
  return *guard;
}

}  // namespace

AbortGuard::AbortGuard(const device::MountEntry& mount, int channel) {
  const FileDescriptor abort_file = open_abort_file(mount, channel);
  std::promise<void> started;
  std::future<void> start = started.get_future();
  const auto hold = [&abort_file](std::promise<void> news, const std::future<void>& end) {
    FileDescriptor lifeline;
    pid_t guard = 0;
    try {
      guard = start_guard(abort_file.get(), lifeline);
    } catch (const Error&) {
      news.set_exception(std::current_exception());
      return;
    }
    news.set_value();
    end.wait();
    lifeline = {};
    TEMP_FAILURE_RETRY(waitpid(guard, nullptr, 0));
  };
  holder_ = std::async(std::launch::async, hold, std::move(started), ending_.get_future());
  start.get();
}

AbortGuard::~AbortGuard() {
  ending_.set_value();
}

}  // namespace tracklfs::daemon
