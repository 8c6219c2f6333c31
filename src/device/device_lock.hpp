// One writer or several readers for each device, across processes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/file_descriptor.hpp"

namespace tracklfs::device {

// Locks the bytes of a device, and the same bytes of every file beneath it if it is a loop device,
// so another name for them makes no difference. It keeps no O_EXCL claim, which leaves the holder
// free to mount the device, or a loop device on it, as fuseblk.
//
// The lock belongs to the open file. So it is inherited by fork(), and after a crash it lasts
// until the kernel has finished the dead process's writes.
class DeviceLock {
 public:
  // Throws EBUSY if after `timeout` the device is still locked or mounted. A holder that has
  // called announce_closing() is waited for much longer.
  DeviceLock(const std::string& name, const FileDescriptor& device, bool read_only,
             Duration timeout);
  DeviceLock(const DeviceLock&) = delete;
  DeviceLock& operator=(const DeviceLock&) = delete;
  ~DeviceLock();

  // For a reader that may come to write: keeps later readers out as well.
  void reserve();
  // Turns a reader's lock into a writer's. Throws EBUSY, and stays a reader's, if there is another.
  void make_exclusive(const std::string& name);

 private:
  struct Claim {
    FileDescriptor file;
    uint64_t offset = 0;
    uint64_t length = 0;
    bool shared = false;
  };
  struct Obstacle {
    std::string description;  // empty if there is none
    bool closing = false;
  };

  void add_backing_files(bool read_only);
  Obstacle try_to_acquire(const std::string& name) const;
  friend void announce_closing();

  std::vector<Claim> claims_;
};

// Says that this process is about to close all its devices, so that others wait for them instead
// of giving up. A daemon calls it as soon as it is unmounted. Safe from any thread.
void announce_closing();

}  // namespace tracklfs::device
