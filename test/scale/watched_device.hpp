#pragma once

#include <atomic>

#include "device/memory_device.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {

// A disk in memory that counts its traffic, and can be made to keep requests waiting.
class WatchedDevice final : public BlockDevice {
 public:
  explicit WatchedDevice(uint64_t size_bytes) : memory_(size_bytes) {}

  const DeviceInfo& info() const override { return memory_.info(); }
  void submit(IoRequest& request) override {
    (request.kind == IoRequest::Kind::kRead ? read_bytes : written_bytes) += request.data.size();
    reads += request.kind == IoRequest::Kind::kRead ? 1 : 0;
    memory_.submit(request);
  }
  void wait(IoRequest& /*request*/) override {
    ++waiting;
    stalled_.wait(true);
    --waiting;
  }

  void stall(bool stalled) {
    stalled_ = stalled;
    stalled_.notify_all();
  }
  void reset_counts() { reads = read_bytes = written_bytes = 0; }
  MemoryDevice& memory() { return memory_; }

  std::atomic<uint64_t> reads = 0;
  std::atomic<uint64_t> read_bytes = 0;
  std::atomic<uint64_t> written_bytes = 0;
  std::atomic<int> waiting = 0;

 private:
  MemoryDevice memory_;
  std::atomic<bool> stalled_ = false;
};

}  // namespace tracklfs::test
