#include "fuse/nfs_server.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <string>

namespace tracklfs::fuse {

bool is_nfs_server(pid_t thread) {
  // The kernel's threads are in no session, which rules out nearly all others cheaply.
  if (thread == 0 || getsid(thread) != 0) {
    return false;
  }
  std::string name;
  std::getline(std::ifstream(fmt::format("/proc/{}/comm", thread)), name);
  return name == "nfsd";
}

}  // namespace tracklfs::fuse
