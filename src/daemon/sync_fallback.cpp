#include "daemon/sync_fallback.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <cstring>

#include "base/log.hpp"
#include "lfs/volume.hpp"

namespace tracklfs::daemon {
namespace {

// Programs sync when they have finished writing.
constexpr Duration kLullBeforeCommit = std::chrono::milliseconds(50);

bool kernel_passes_sync_on(const device::MountEntry& mount) {
  utsname system{};
  uname(&system);
  return mount.type.starts_with("fuseblk") && strverscmp(system.release, "6.18") >= 0;
}

std::unique_ptr<fuse::SyncTrap> try_to_trap_sync(const device::MountEntry& mount,
                                                 lfs::Volume& volume) {
  try {
    return std::make_unique<fuse::SyncTrap>([&volume] { volume.syncer().sync_all(); });
  } catch (const Error& error) {
    log(Severity::kWarning, "{}: {}", mount.directory, error.what());
    return nullptr;
  }
}

}  // namespace

std::unique_ptr<fuse::SyncTrap> make_up_for_sync(const device::MountEntry& mount,
                                                 const MountOptions& options, lfs::Volume& volume,
                                                 maintenance::Housekeeper& housekeeper) {
  if (kernel_passes_sync_on(mount)) {
    return nullptr;
  }
  if (!options.commit_given) {
    housekeeper.commit_after_lull(kLullBeforeCommit);
  }
  std::unique_ptr<fuse::SyncTrap> trap = geteuid() == 0 ? try_to_trap_sync(mount, volume) : nullptr;
  if (!options.has(MS_RDONLY | MS_SYNCHRONOUS)) {
    log(Severity::kWarning, "{}: {}; see mount.lfs(8)", mount.directory,
        trap ? "syncfs ('sync -f') does not wait for this mount; sync and fsync do"
             : "sync and syncfs do not wait for this mount; fsync does");
  }
  return trap;
}

}  // namespace tracklfs::daemon
