#include "cli/mounted.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "base/error.hpp"
#include "base/log.hpp"
#include "device/mountinfo.hpp"

namespace tracklfs::cli {
namespace {

constexpr Duration kMountTimeout = std::chrono::minutes(2);
constexpr Duration kMountPollInterval = std::chrono::milliseconds(5);

}  // namespace

bool is_mount_point(const std::string& path) {
  return std::ranges::count(device::read_mount_table(), path, &device::MountEntry::directory) > 0;
}

Mounted::Mounted(const Words& command, std::string path, Kind kind)
    : path_(std::move(path)), process_(command) {
  const TimePoint deadline = system_clock().now() + kMountTimeout;
  while (!process_.ends_within(kMountPollInterval) && system_clock().now() < deadline) {
    if (kind == Kind::kDaemon && is_mount_point(path_)) {
      return;
    }
  }
  const ProcessResult result = process_.result();
  if (result.status != 0 || !is_mount_point(path_)) {
    kill();
    fail(EIO, "{} did not mount {}: {}{}", command.front(), path_, result.output, result.errors);
  }
}

Mounted::~Mounted() {
  try {
    if (is_mount_point(path_)) {
      unmount();
    }
  } catch (const Error& error) {
    log_message(Severity::kWarning, error.what());
    try {
      kill();
    } catch (const Error& second) {
      log_message(Severity::kError, second.what());
    }
  }
}

void Mounted::unmount() {
  // Whoever has just closed a file or a loop device may take a moment to let go.
  constexpr int kAttempts = 40;
  ProcessResult result = run_unmount(false);
  for (int attempt = 1; attempt < kAttempts && result.status > 0 && is_mount_point(path_);
       ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    result = run_unmount(false);
  }
  if (result.status != 0) {
    fail(EBUSY, "{}: cannot unmount: {}", path_, result.errors);
  }
  if (!process_.ends_within(kMountTimeout) || process_.result().status != 0) {
    fail(EIO, "{}: its daemon did not end well (status {}): {}", path_, process_.result().status,
         process_.result().errors);
  }
}

void Mounted::kill() {
  process_.signal(SIGKILL);
  process_.ends_within(kMountTimeout);
  if (is_mount_point(path_) && run_unmount(false).status != 0) {
    run_unmount(true);
  }
}

ProcessResult Mounted::run_unmount(bool lazily) const {
  Process process(geteuid() == 0 ? Words{"umount", lazily ? "-cil" : "-ci", path_}
                                 : Words{"fusermount3", lazily ? "-uz" : "-u", path_});
  process.ends_within(kMountTimeout);
  return process.result();
}

}  // namespace tracklfs::cli
