// Where a daemon's socket lies: in a folder named after the mount's device number, in
// /run/tracklfs or, for those who may not write there, in /tmp or /run/user/UID. The environment
// has no say, so every caller finds it. The name ends in a random part, so nobody can take it
// first.
//
// Anyone may pass through the folder. Each socket's own mode says who may connect to it.
#pragma once

#include <string>
#include <vector>

#include "device/mount_table.hpp"

namespace tracklfs::control {

// A listening socket's place, which is removed with this.
class ControlAddress {
 public:
  // Also clears away what killed daemons left under the same device number.
  explicit ControlAddress(const device::MountEntry& mount);
  ControlAddress(const ControlAddress&) = delete;
  ControlAddress& operator=(const ControlAddress&) = delete;
  ~ControlAddress();

  std::string path() const;
  // Once the socket is bound: lets the mount's owner and root in, and nobody else.
  void publish() const;

  // The socket that anyone may read, beside the one at `path`.
  static std::string status_path(const std::string& path);

  // The paths that may be the mount's socket. Anyone could have made them.
  static std::vector<std::string> candidates(const device::MountEntry& mount);

 private:
  std::string folder_;
};

}  // namespace tracklfs::control
