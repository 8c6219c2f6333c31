// Stopping cleanly on Ctrl-C. Safe from any thread.
#pragma once

#include "base/clock.hpp"

namespace tracklfs::cli {

// From now on the first SIGINT, SIGTERM or SIGHUP is only noted. The same one again kills.
void catch_interrupts();

bool interrupted();

// Throws EINTR if a signal was noted.
void fail_if_interrupted();
// False after Ctrl-C.
bool sleep_interruptibly(TimePoint deadline);

}  // namespace tracklfs::cli
