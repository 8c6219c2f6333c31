#include "base/machine_memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace tracklfs {
namespace {

// A container may see its own group as the top one, so that the deeper folders do not exist.
uint64_t lowest_limit_above(const std::string& top, std::string group, const char* file) {
  uint64_t lowest = UINT64_MAX;
  for (;; group.resize(group.rfind('/'))) {
    if (uint64_t limit = 0; std::ifstream(top + group + "/" + file) >> limit) {
      lowest = std::min(lowest, limit);
    }
    if (!group.starts_with('/')) {
      return lowest;
    }
  }
}

}  // namespace

uint64_t cgroup_memory_limit(const std::string& root) {
  const std::string top = root + "/sys/fs/cgroup";
  std::ifstream groups(root + "/proc/self/cgroup");
  uint64_t lowest = UINT64_MAX;
  std::string number;
  std::string controllers;
  std::string group;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, group)) {
    if (controllers.empty()) {
      lowest = std::min({lowest, lowest_limit_above(top, group, "memory.max"),
                         lowest_limit_above(top, group, "memory.high")});
    } else if (("," + controllers + ",").find(",memory,") != std::string::npos) {
      lowest =
          std::min(lowest, lowest_limit_above(top + "/memory", group, "memory.limit_in_bytes"));
    }
  }
  return lowest;
}

uint64_t usable_memory_bytes() {
  const auto installed = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return std::min(installed, cgroup_memory_limit());
}

}  // namespace tracklfs
