// Which processors threads run on.
#pragma once

#include <sys/types.h>

#include <optional>

namespace tracklfs::fuse {

// Whether the calling thread may run on more than one.
bool has_several_processors();

// Where a thread ran last. None for one that this process cannot see.
//
// This may wait for requests to be served. Asking holds the thread's address space, and should it
// exit or exec meanwhile, that leaves the caller to write its mappings back.
std::optional<unsigned> processor_of(pid_t thread);

}  // namespace tracklfs::fuse
