// Stopping cleanly on Ctrl-C. Safe from any thread.
#pragma once

namespace tracklfs::cli {

// From now on the first SIGINT, SIGTERM or SIGHUP is only noted. The same one again kills.
void catch_interrupts();

bool interrupted();

// Throws EINTR if a signal was noted.
void fail_if_interrupted();

}  // namespace tracklfs::cli
