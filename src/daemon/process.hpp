// Turning the process into a daemon.
#pragma once

#include <functional>
#include <string>

namespace tracklfs::daemon {

using Ready = std::function<void()>;

// If stdin, stdout or stderr is closed, the device would take its number, and get the messages.
void occupy_standard_descriptors();

// Moves into the mount namespace of the process with this id, or the one that this file stands for.
// The process must have no threads yet.
void enter_mount_namespace(const std::string& id_or_file);

// Runs `serve` in a child process, which leaves the terminal for the system log when it calls
// `ready`. In the child this returns what `serve` does. In the parent it returns 0 once the child
// is ready, or else the child's exit code. The process must have no threads yet.
int run_in_background(const std::function<int(const Ready& ready)>& serve);

// Tunes the allocator and, where the process may, asks the kernel to spare it when memory is short.
void prepare_to_serve();

// From now on SIGTERM, SIGINT and SIGHUP only make the returned descriptor readable.
int catch_stop_signals();

}  // namespace tracklfs::daemon
