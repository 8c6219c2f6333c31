#include <algorithm>

#include "sim/controller.hpp"

namespace tracklfs::sim {
namespace {

// Commands overlap freely, and share only the bus.
class FlashController final : public Controller {
 public:
  explicit FlashController(DriveModel model) : model_(std::move(model)) {}

  void accept(DriveCommand& command) override {
    if (command.kind == device::IoRequest::Kind::kFlush) {
      command.completion = command.arrived + model_.cache_overhead;
      return;
    }
    const bool reads = command.kind == device::IoRequest::Kind::kRead;
    const Duration transfer = model_.bus_time(command.extent.sectors);
    const Duration latency = reads ? model_.read_overhead : model_.write_overhead;
    bus_free_ = std::max(bus_free_, command.arrived) + transfer;
    command.completion = bus_free_ + latency;
    ++counters().media_accesses;
    counters().transfer += transfer;
  }

 private:
  DriveModel model_;
  TimePoint bus_free_;
};

}  // namespace

std::unique_ptr<Controller> make_flash_controller(const DriveModel& model) {
  return std::make_unique<FlashController>(model);
}

}  // namespace tracklfs::sim
