// What lfsctl asks of a volume. The daemon serves these commands for a mounted one, and lfsctl
// runs the same ones itself on an unmounted device.
#pragma once

#include <functional>

#include "base/units.hpp"
#include "control/socket/commands.hpp"

namespace tracklfs::device {
class BlockDevice;
}  // namespace tracklfs::device

namespace tracklfs::maintenance {
class Housekeeper;
}  // namespace tracklfs::maintenance

namespace tracklfs::lfs {
class Volume;
}  // namespace tracklfs::lfs

namespace tracklfs::control {

// Tells the kernel of changes that it has not made itself. Never from within a FUSE request.
struct KernelCache {
  // What the name leads to, and all below it that nothing is using; or that it leads nowhere.
  std::function<void(InodeNumber directory, std::string_view name)> drop_entry =
      [](InodeNumber, std::string_view) {};
  // Its attributes, and its contents or listing.
  std::function<void(InodeNumber)> drop_inode = [](InodeNumber) {};
};

// What the commands work on. An unmounted volume is opened on first use, so that the commands
// which need only the device also work on one that is too damaged to open.
struct Subject {
  device::BlockDevice& device;
  bool mounted = false;
  std::function<lfs::Volume&()> volume;
  std::function<maintenance::Housekeeper&()> housekeeper;
  KernelCache kernel_cache;
};

ControlCommands admin_commands(const Subject& subject);

// Lets each member of a mounted mirror that has returned catch up. It takes turns with the
// commands that do the like. On any other device it does nothing.
void catch_up_mirror(lfs::Volume& volume, const Progress& progress);

}  // namespace tracklfs::control
