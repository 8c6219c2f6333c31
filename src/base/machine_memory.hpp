// How much memory this process may count on.
#pragma once

#include <cstdint>
#include <string>

namespace tracklfs {

// The lowest limit of the process's control group and of those above it, in either version of the
// hierarchy. UINT64_MAX if there is none. `root` holds proc and sys.
uint64_t cgroup_memory_limit(const std::string& root = "");

// The machine's memory, or that limit if it is lower.
uint64_t usable_memory_bytes();

}  // namespace tracklfs
