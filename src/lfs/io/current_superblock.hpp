#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>

#include "lfs/format/superblock.hpp"
#include "lfs/health.hpp"
#include "lfs/io/arm_scheduler.hpp"

namespace tracklfs::lfs {

// The superblock of an open volume, as it is on the disk now. Safe from any thread.
class CurrentSuperblock {
 public:
  CurrentSuperblock(device::BlockDevice& device, ArmScheduler& arm, Health& health,
                    const Superblock& as_opened)
      : device_(device), arm_(arm), health_(health), current_(&as_opened) {}

  // What this returns never changes, and lasts as long as the volume.
  const Superblock& get() const { return *current_; }
  // Durably. A write that fails also fails the volume.
  void change(const std::function<void(Superblock&)>& edit);

 private:
  device::BlockDevice& device_;
  ArmScheduler& arm_;
  Health& health_;
  std::mutex changing_;
  std::deque<Superblock> versions_;
  std::atomic<const Superblock*> current_;
};

}  // namespace tracklfs::lfs
