// What follows -o.
#pragma once

#include <sys/mount.h>

#include <string>
#include <string_view>
#include <vector>

#include "lfs/options.hpp"
#include "maintenance/options.hpp"

namespace tracklfs::daemon {

struct MountOptions {
  lfs::VolumeOptions volume;
  maintenance::CleanerOptions cleaner;
  unsigned long flags = 0;                  // for mount(2)
  std::vector<std::string> kernel_options;  // passed on as they are
  bool foreground = false;
  bool degraded = false;
  bool cache_given = false;   // else the machine's memory decides
  bool commit_given = false;  // then the daemon does not commit sooner of its own accord
  bool sync_nfs = true;
  bool idmap = true;
  std::string journal_device;  // empty if it is to be searched for
  Duration wait{};             // for drives to appear

  bool has(unsigned long flag) const { return (flags & flag) != 0; }
};

// Applies a comma-separated list on top of `options`. Throws UsageError for a bad value, and,
// unless `sloppy`, for an unknown name.
MountOptions parse_mount_options(std::string_view list, bool sloppy = false,
                                 MountOptions options = {});

// Chooses the caches' sizes, unless `cache=` has.
MountOptions sized_for_memory(MountOptions options, uint64_t memory_bytes);

// Whether they agree on everything that a remount cannot change.
bool same_tuning(const MountOptions& one, const MountOptions& other);

}  // namespace tracklfs::daemon
