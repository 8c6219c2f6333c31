#include "journal/flush_trial.hpp"

#include <gtest/gtest.h>

#include "device/memory_device.hpp"
#include "sim/sim_device.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {
namespace {

constexpr Duration kX300Revolution = from_seconds(60.0 / 7200);

// A bridge that drops flushes, or the FUA bit.
class CarelessBridge final : public BlockDevice {
 public:
  CarelessBridge(BlockDevice& drive, bool drops_flushes, bool drops_fua)
      : drive_(drive), drops_flushes_(drops_flushes), drops_fua_(drops_fua) {}

  const DeviceInfo& info() const override { return drive_.info(); }
  void wait(IoRequest& /*request*/) override {}
  void submit(IoRequest& request) override {
    request.durable = request.durable && !drops_fua_;
    if (request.kind != IoRequest::Kind::kFlush || !drops_flushes_) {
      drive_.execute(request);
    }
  }

 private:
  BlockDevice& drive_;
  bool drops_flushes_;
  bool drops_fua_;
};

FlushHonesty honesty_behind(bool drops_flushes, bool drops_fua, Duration revolution) {
  VirtualClock clock;
  MemoryDevice medium(64 * kMiB);
  SimDevice drive(load_model("x300"), medium, clock);
  CarelessBridge bridge(drive, drops_flushes, drops_fua);
  return try_flushes(bridge, clock, sector_at(kMiB), revolution).honesty;
}

TEST(FlushTrial, CatchesABridgeThatDropsEitherWayOfBeingDurable) {
  EXPECT_EQ(honesty_behind(false, false, kX300Revolution), FlushHonesty::kWaitsForPlatter);
  EXPECT_EQ(honesty_behind(true, false, kX300Revolution), FlushHonesty::kAnsweredByCache);
  EXPECT_EQ(honesty_behind(false, true, kX300Revolution), FlushHonesty::kAnsweredByCache);
}

TEST(FlushTrial, JudgesNothingWithoutARevolution) {
  EXPECT_EQ(honesty_behind(true, true, {}), FlushHonesty::kCannotJudge);
  EXPECT_EQ(honesty_behind(false, false, {}), FlushHonesty::kCannotJudge);
}

}  // namespace
}  // namespace tracklfs::test
