// The kernel's NFS server has a file system commit each change to a name or an attribute before it
// answers. On FUSE that call does nothing, so the daemon has to know the server when it sees it.
#pragma once

#include <sys/types.h>

namespace tracklfs::fuse {

// `thread` is from a request. The kernel's threads cannot be seen from inside a PID namespace.
bool is_nfs_server(pid_t thread);

}  // namespace tracklfs::fuse
