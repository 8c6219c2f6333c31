#pragma once

namespace tracklfs::cli {

// For programs that race a platter. On a busy host, this thread and those that it starts then
// run as soon as they wake, for no larger share of the processor. Needs Linux 6.12 to have effect.
void ask_for_prompt_wakeups();

}  // namespace tracklfs::cli
