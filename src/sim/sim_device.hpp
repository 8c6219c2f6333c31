#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "base/random.hpp"
#include "device/block_device.hpp"
#include "device/write_cache.hpp"
#include "sim/counters.hpp"
#include "sim/drive_model.hpp"

namespace tracklfs::sim {

class Controller;
struct DriveCommand;

// A drive's timing in front of a device that holds the data. Each request, flushes and FUA
// included, goes to that device at once, and completes when both it and the model have finished.
//
// It has no threads: whoever waits drives the model, and sleeps on the clock.
class SimDevice final : public device::BlockDevice, public device::WriteCache {
 public:
  // `name` replaces the default, "sim:MODEL:BACKING".
  SimDevice(const DriveModel& model, device::BlockDevice& backing, Clock& clock,
            std::string name = {});
  SimDevice(const DriveModel& model, std::unique_ptr<device::BlockDevice> backing, Clock& clock,
            std::string name = {});
  ~SimDevice() override;

  const device::DeviceInfo& info() const override { return info_; }
  void submit(device::IoRequest& request) override;
  void wait(device::IoRequest& request) override;
  void execute(device::IoRequest& request) override;
  void allow_writing() override;
  bool is_attached() const override { return backing_.is_attached(); }
  bool discard(Extent extent) override;
  std::optional<Extent> track_at(Sector sector) override;

  std::optional<device::CacheSettings> cache_settings() const override;
  void set_write_cache(bool on) override;

  // The error is ENOSPC if the ranges have no place. The place may be chosen again afterwards.
  bool range_write(device::IoRequest& request, std::span<const Extent> ranges,
                   uint64_t alignment_sectors) override;
  // Queues a range write, for wait() to finish. No other range write takes the same place until
  // range_barrier(), so queued writes may share their ranges.
  bool submit_range_write(device::IoRequest& request, std::span<const Extent> ranges,
                          uint64_t alignment_sectors);
  // Call it with no range write in flight.
  void range_barrier();

  DriveCounters counters() const;
  void reset_counters();

 private:
  bool is_valid(Extent extent) const;
  std::unique_ptr<DriveCommand> command_for(const device::IoRequest& request) const;
  // Sleeps while the host keeps the drive for another thread than `issuer`.
  void await_host(std::thread::id issuer);
  void accept(const device::IoRequest& request, std::unique_ptr<DriveCommand> command);
  // Sleeps until the model has decided the request's command, and returns that.
  std::unique_ptr<DriveCommand> await_decision(const device::IoRequest& request);
  void complete(device::IoRequest& request, const DriveCommand& command, TimePoint waiting_since);

  std::unique_ptr<device::BlockDevice> owned_backing_;
  device::BlockDevice& backing_;
  Clock& clock_;
  device::DeviceInfo info_;
  bool translates_;
  Duration jitter_;
  uint64_t max_command_sectors_;
  Duration thread_idle_;
  bool has_write_cache_;
  bool has_fua_;
  std::atomic<bool> caches_writes_ = has_write_cache_;

  mutable std::mutex mutex_;
  std::unique_ptr<Controller> controller_;
  std::unordered_map<const device::IoRequest*, std::unique_ptr<DriveCommand>> in_flight_;
  Random random_;
  std::thread::id last_issuer_;  // none for submit(), which stands for one thread that does I/O
  TimePoint kept_until_;         // for that issuer
  // One waiter sleeps until the next decision. The others wait for it here.
  bool has_timekeeper_ = false;
  std::condition_variable decided_;
};

}  // namespace tracklfs::sim
