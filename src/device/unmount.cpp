#include "device/unmount.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <vector>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "base/spawn.hpp"
#include "device/mount_table.hpp"

namespace tracklfs::device {
namespace {

constexpr Duration kUnmountRetryInterval = std::chrono::milliseconds(100);

// Throws with what the program said, if it fails.
void run_system_program(const Words& words) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    fail_errno("cannot run {}", words[0]);
  }
  const FileDescriptor complaints(ends[0]);
  FileDescriptor child_end(ends[1]);
  const std::optional<pid_t> child = try_spawn(words[0], words, {.errors = child_end.get()});
  if (!child) {
    fail_errno("cannot run {}", words[0]);
  }
  child_end = {};

  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(*child, &status, 0)) == *child && status != 0) {
    std::array<char, 4096> text{};
    const std::string_view said(
        text.data(), std::max<ssize_t>(read(complaints.get(), text.data(), text.size()), 0));
    fail(EBUSY, "{}", said.substr(0, said.find('\n')));
  }
}

bool system_program_succeeds(const Words& words) {
  try {
    run_system_program(words);
    return true;
  } catch (const Error&) {
    return false;
  }
}

Words unmount_command(const std::string& directory, bool even_if_busy) {
  if (geteuid() == 0) {
    return {"umount", even_if_busy ? "-cl" : "-c", directory};
  }
  return {"fusermount3", even_if_busy ? "-uz" : "-u", directory};
}

std::optional<std::string> visible_directory_of(const std::string& device_number) {
  const std::vector<MountEntry> table = read_mount_table();
  for (auto entry = table.rbegin(); entry != table.rend(); ++entry) {
    if (entry->device_number == device_number && entry->is_tracklfs() &&
        topmost_mount(table, entry->directory) == &*entry) {
      return entry->directory;
    }
  }
  return std::nullopt;
}

}  // namespace

void unmount_directory(const std::string& directory) {
  run_system_program(unmount_command(directory, false));
}

void unmount_everywhere(const std::string& device_number, Duration grace) {
  const TimePoint deadline = system_clock().now() + grace;
  while (const std::optional<std::string> directory = visible_directory_of(device_number)) {
    system_program_succeeds({"sync", "--file-system", *directory});
    const bool too_late = system_clock().now() >= deadline;
    if (system_program_succeeds(unmount_command(*directory, too_late))) {
      continue;
    }
    if (too_late) {
      return;
    }
    system_clock().sleep_for(kUnmountRetryInterval);
  }
}

}  // namespace tracklfs::device
