#include "support/isolation.hpp"

#include <sched.h>
#include <sys/mount.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/error.hpp"
#include "device/mountinfo.hpp"

namespace tracklfs::test {
namespace {

bool is_needed_by_tests(const std::string& mount_point) {
  namespace fs = std::filesystem;
  const std::array needed{fs::current_path(), fs::read_symlink("/proc/self/exe"),
                          fs::canonical(fs::temp_directory_path())};
  return std::ranges::any_of(needed, [&](const fs::path& path) {
    return (path.native() + "/").starts_with(mount_point + "/");
  });
}

// Our copies of other programs' FUSE mounts would keep their daemons from ending.
void let_go_of_inherited_daemons() {
  for (const MountEntry& entry : read_mount_table()) {
    const bool ours = entry.type.ends_with(".lfs") || entry.type.ends_with(".lfsdisk");
    if (ours && !is_needed_by_tests(entry.directory)) {
      umount2(entry.directory.c_str(), MNT_DETACH);
    }
  }
}

// As a slave, it follows the machine's unmounts, and passes none of its own back.
std::string enter_mount_namespace() {
  if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0) {
    return "cannot make a mount namespace: " + error_text(errno);
  }
  let_go_of_inherited_daemons();
  return "";
}

}  // namespace

std::string own_mount_namespace() {
  static const std::string obstacle = enter_mount_namespace();
  return obstacle;
}

}  // namespace tracklfs::test
