#pragma once

#include <memory>
#include <optional>

#include "device/block_device.hpp"
#include "sim/counters.hpp"
#include "sim/range_scheduler.hpp"

namespace tracklfs::sim {

// A request as an emulated drive sees it. It stays in place until it has a completion time.
struct DriveCommand {
  device::IoRequest::Kind kind = device::IoRequest::Kind::kRead;
  Extent extent;
  bool durable = false;
  std::optional<RangeChoices> choices;  // for a range write, which sets extent.start
  TimePoint arrived;

  std::optional<TimePoint> completion;  // known ahead, once the command is under way
  bool found_no_place = false;          // a range write whose places were all claimed

  // If the host split it, the drive sees these instead, and the last to complete completes it.
  std::vector<DriveCommand> parts;
};

// Decides when commands complete. It moves no data, and knows the time only as it is told.
// One thread at a time.
class Controller {
 public:
  virtual ~Controller() = default;

  // Arrival times never fall.
  virtual void accept(DriveCommand& command) = 0;
  // Makes every decision that is due by `now`, and returns when the next one is.
  virtual TimePoint advance(TimePoint /*now*/) { return TimePoint::max(); }

  // For the writes that arrive from now on. Only a drive that has a write cache is told.
  virtual void set_write_cache(bool /*on*/) {}

  virtual const Layout* layout() const { return nullptr; }
  // Null if the drive has no range writes.
  virtual RangePlacer* range_placer() { return nullptr; }

  DriveCounters& counters() { return counters_; }

 private:
  DriveCounters counters_;
};

std::unique_ptr<Controller> make_disk_controller(const DriveModel& model, uint64_t sectors);
std::unique_ptr<Controller> make_flash_controller(const DriveModel& model);

}  // namespace tracklfs::sim
