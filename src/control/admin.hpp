// What lfsctl asks of a volume. The daemon serves these commands for a mounted one, and lfsctl
// runs the same ones itself on an unmounted device.
#pragma once

#include <functional>

#include "control/socket/commands.hpp"

namespace lfs {

class BlockDevice;
class Housekeeper;
class Volume;

// What the commands work on. An unmounted volume is opened on first use, so that the commands
// which need only the device also work on one that is too damaged to open.
struct Subject {
  BlockDevice& device;
  bool mounted = false;
  std::function<Volume&()> volume;
  std::function<Housekeeper&()> housekeeper;
};

ControlCommands admin_commands(const Subject& subject);

}  // namespace lfs
