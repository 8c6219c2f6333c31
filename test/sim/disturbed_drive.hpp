// What spoils timings, in virtual time.
#pragma once

#include <array>

#include "base/aligned_buffer.hpp"
#include "base/random.hpp"
#include "device/block_device.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {

enum class Disturbance {
  kNone,
  kRandomReader,      // of another partition: it gets a read or two in before each request
  kSequentialReader,  // the same, a megabyte at a time
  kLateHost,          // most completions are seen up to 6 ms late
  kTicks,             // threads wake only on the scheduler's ticks
};

inline constexpr std::array kAllDisturbances{Disturbance::kRandomReader,
                                             Disturbance::kSequentialReader, Disturbance::kLateHost,
                                             Disturbance::kTicks};

// The front half of a drive, as a partition, and the clock of the host that uses it. It translates
// no addresses.
class DisturbedDrive final : public BlockDevice, public Clock {
 public:
  DisturbedDrive(BlockDevice& drive, Clock& clock, uint64_t seed = 1)
      : drive_(drive), clock_(clock), info_(drive.info()), random_(seed) {
    info_.size_bytes /= 2;
  }

  // For `length`, from `delay` after now.
  void disturb(Disturbance kind, Duration length = std::chrono::hours(1000), Duration delay = {}) {
    kind_ = kind;
    from_ = clock_.now() + delay;
    until_ = from_ + length;
  }
  void calm() { disturb(Disturbance::kNone); }

  const DeviceInfo& info() const override { return info_; }
  void submit(IoRequest& request) override {
    if (request.kind != IoRequest::Kind::kFlush) {
      let_the_neighbour_read();
    }
    drive_.submit(request);
  }
  void wait(IoRequest& request) override {
    drive_.wait(request);
    wake();
    request.completed = clock_.now();
  }

  TimePoint now() const override { return clock_.now(); }
  Timestamp calendar() const override { return clock_.calendar(); }
  void sleep_until(TimePoint deadline) override {
    clock_.sleep_until(deadline);
    wake();
  }

 private:
  bool is(Disturbance kind) const { return kind_ == kind && now() >= from_ && now() < until_; }

  void let_the_neighbour_read() {
    if (is(Disturbance::kRandomReader)) {
      for (uint64_t reads = random_.between(1, 2); reads > 0; --reads) {
        const uint64_t offset = round_down(random_.below(info_.size_bytes), kBlockBytes);
        drive_.read(sector_at(info_.size_bytes + offset), buffer_.bytes().first(kBlockBytes));
      }
    } else if (is(Disturbance::kSequentialReader)) {
      drive_.read(sector_at(info_.size_bytes + next_offset_), buffer_.bytes());
      next_offset_ = (next_offset_ + kMiB) % round_down(info_.size_bytes, kMiB);
    }
  }

  void wake() {
    static constexpr Duration kTick = std::chrono::milliseconds(4);
    if (is(Disturbance::kLateHost) && random_.chance(0.6)) {
      clock_.sleep_for(from_milliseconds(6 * random_.fraction()));
    } else if (is(Disturbance::kTicks)) {
      clock_.sleep_for(kTick - now().time_since_epoch() % kTick);
    }
  }

  BlockDevice& drive_;
  Clock& clock_;
  DeviceInfo info_;
  Random random_;
  AlignedBuffer buffer_{kMiB};
  uint64_t next_offset_ = 0;
  Disturbance kind_ = Disturbance::kNone;
  TimePoint from_;
  TimePoint until_;
};

}  // namespace tracklfs::test
