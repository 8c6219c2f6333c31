#pragma once

#include "device/block_device.hpp"
#include "sim/layout.hpp"
#include "sim/sim_device.hpp"

namespace tracklfs::sim {

// Moves no data: for experiments that only want a drive's timing.
class BlankDevice final : public device::BlockDevice {
 public:
  explicit BlankDevice(uint64_t size_bytes) : info_{.name = "blank", .size_bytes = size_bytes} {}

  const device::DeviceInfo& info() const override { return info_; }
  void submit(device::IoRequest& request) override { request.error = 0; }
  void wait(device::IoRequest& /*request*/) override {}

 private:
  device::DeviceInfo info_;
};

// An emulated drive that holds nothing, on a virtual clock of its own.
struct BlankDrive {
  BlankDrive(const DriveModel& model, uint64_t size_bytes)
      : device(model, std::make_unique<BlankDevice>(size_bytes), clock) {}
  // The whole of a rotating drive.
  explicit BlankDrive(const DriveModel& model)
      : BlankDrive(model, Layout(model).sectors() * kSectorBytes) {}

  VirtualClock clock;
  SimDevice device;
};

}  // namespace tracklfs::sim
