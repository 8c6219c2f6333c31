// Waiting for drives that are still spinning up. systemd does that only for a single device node.
#pragma once

#include <string>

#include "base/clock.hpp"

namespace tracklfs::daemon {

// Returns when all the drives that `spec` stands for are there, and the volume's journal device, or
// `timeout` has run out. A member that its array has already dropped is not waited for.
void wait_for_drives(const std::string& spec, const std::string& journal_device, Duration timeout);

}  // namespace tracklfs::daemon
