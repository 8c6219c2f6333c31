// The skip model beside other work, and on drives with the habits of real ones. In virtual time.
#include <gtest/gtest.h>

#include "device/memory_device.hpp"
#include "journal/journal_fixture.hpp"
#include "journal/verdict.hpp"
#include "sim/disturbed_drive.hpp"
#include "sim/sim_device.hpp"
#include "support/effort.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

class NoisyRig {
 public:
  explicit NoisyRig(const std::string& spec, uint64_t seed = 1) : seed_(seed) { move_to(spec); }

  void move_to(const std::string& spec) {
    journal.reset();
    drive.emplace(load_model(spec), image, clock);
    host.emplace(*drive, clock, seed_);
  }

  Calibration format() { return format_journal(*host, *host, region); }
  void mount() { journal.emplace(*host, *host, region, JournalMode::kSkip, kFirstPosition); }
  Calibration calibrate(Scrutiny scrutiny) { return journal->calibrate(scrutiny, {}).at(0); }
  Calibration in_use() const { return journal->calibrations().at(0); }

  std::vector<std::byte> model_block() {
    AlignedBuffer block(kBlockBytes);
    image.read(region.extent.start, block.bytes());
    return {block.bytes().begin(), block.bytes().end()};
  }

  Duration time_commit(Duration pause = {}) {
    clock.sleep_for(pause);
    const TimePoint issued = clock.now();
    EXPECT_TRUE(journal->commit(payload_));
    journal->release(journal->position());
    return clock.now() - issued;
  }

  Duration mean_commit(int commits = 200) {
    Duration total{};
    for (int count = 0; count < commits; ++count) {
      total += time_commit();
    }
    return total / commits;
  }

  VirtualClock clock;
  MemoryDevice image{2 * kGiB};
  JournalRegion region = region_of(16 * kMiB, kBlockBytes);
  std::optional<SimDevice> drive;
  std::optional<DisturbedDrive> host;
  std::optional<Journal> journal;

 private:
  uint64_t seed_;
  std::vector<std::byte> payload_ = std::vector<std::byte>(4200);
};

class BesideNoise : public testing::TestWithParam<Disturbance> {};

TEST_P(BesideNoise, AMountKeepsAGoodModelAndDoesNotDawdle) {
  for (const char* spec : {"x300+scaled+jitter", "x300+nofua", "cheetah15k5+jitter"}) {
    SCOPED_TRACE(spec);
    NoisyRig rig(spec);
    ASSERT_FALSE(rig.format().noisy);
    const std::vector<std::byte> good = rig.model_block();
    rig.host->disturb(GetParam());
    for (uint64_t boot = 0; boot < trials(8); ++boot) {
      const TimePoint began = rig.clock.now();
      rig.mount();
      EXPECT_LT(rig.clock.now() - began, 5s);
      EXPECT_TRUE(rig.calibrate(Scrutiny::kMeasureAnew).noisy);
      ASSERT_TRUE(rig.model_block() == good);
    }
    rig.host->calm();
    EXPECT_LT(rig.mean_commit(), 1ms);
    EXPECT_FALSE(rig.calibrate(Scrutiny::kCheck).noisy);
    EXPECT_FALSE(rig.journal->wants_calibration());
    EXPECT_TRUE(rig.model_block() == good);
  }
}

TEST_P(BesideNoise, ARotatingDriveIsNeverSaidToGainNothing) {
  for (uint64_t seed = 1; seed <= trials(12); ++seed) {
    SCOPED_TRACE(seed);
    NoisyRig rig(seed % 3 == 0 ? "atlas10k+jitter" : "x300+scaled+jitter", seed);
    // Some spells begin or end while it measures.
    Random random(seed);
    rig.host->disturb(GetParam(), seed <= 3 ? Duration(1h) : from_seconds(4 * random.fraction()),
                      seed % 2 == 1 ? Duration{} : from_seconds(2 * random.fraction()));
    const Calibration found = rig.format();
    EXPECT_LT(rig.clock.now(), TimePoint(40s));
    EXPECT_TRUE(found.skipping_pays || found.verdict == Verdict::kTooNoisy) << describe(found);
    if (found.revolution > Duration{}) {
      EXPECT_NEAR(to_milliseconds(found.revolution), seed % 3 == 0 ? 5.985 : 8.334, 0.02);
    }
    rig.host->calm();
    rig.mount();
    EXPECT_FALSE(rig.journal->wants_calibration());
    EXPECT_LT(rig.mean_commit(400), seed % 3 == 0 ? 1700us : 500us);
  }
}

TEST_P(BesideNoise, NoRotationIsInvented) {
  for (uint64_t seed = 1; seed <= trials(12); ++seed) {
    NoisyRig rig(seed % 2 == 0 ? "flash" : "x300+mediacache+jitter", seed);
    rig.clock.sleep_for(seed * 337us);
    rig.host->disturb(GetParam());
    const Calibration found = rig.format();
    EXPECT_FALSE(found.skipping_pays) << describe(found);
    EXPECT_EQ(found.revolution, Duration{}) << describe(found);
  }
}

std::string disturbance_name(const testing::TestParamInfo<Disturbance>& test) {
  static constexpr std::array kNames{"None", "RandomReader", "SequentialReader", "LateHost",
                                     "Ticks"};
  return kNames.at(static_cast<size_t>(test.param));
}

INSTANTIATE_TEST_SUITE_P(Journal, BesideNoise, testing::ValuesIn(kAllDisturbances),
                         disturbance_name);

TEST(SkipModelInDoubt, OneFromAnotherDriveIsReplacedOnlyWhenItIsQuiet) {
  NoisyRig rig("cheetah15k5");
  rig.format();
  rig.move_to("x300+scaled");
  rig.host->disturb(Disturbance::kRandomReader);
  rig.mount();
  EXPECT_TRUE(rig.journal->wants_calibration());
  churn(*rig.host, *rig.host, rig.region, 20);
  rig.host->calm();
  EXPECT_NEAR(to_milliseconds(rig.calibrate(Scrutiny::kCheck).revolution), 8.334, 0.01);
  EXPECT_FALSE(rig.journal->wants_calibration());
  EXPECT_LT(rig.mean_commit(), 500us);
}

TEST(SkipModelInDoubt, ItsCommitsFillWholeBlocksInCaseTheDrivesSectorsDo) {
  NoisyRig rig("atlas10k");
  rig.region = region_of(8 * kMiB);
  rig.region.extent.start += 3;
  rig.format();
  rig.host->disturb(Disturbance::kTicks);
  rig.mount();
  const auto bytes_of_a_commit = [&] {
    const uint64_t before = rig.journal->written_bytes();
    rig.time_commit();
    return rig.journal->written_bytes() - before;
  };
  EXPECT_EQ(bytes_of_a_commit(), 2 * kBlockBytes);
  rig.host->calm();
  rig.calibrate(Scrutiny::kCheck);
  EXPECT_EQ(bytes_of_a_commit(), kBlockBytes + kSectorBytes);
}

TEST(SkipModelInDoubt, LostSkippingIsRememberedUntilTheOwnerHasSeenWhy) {
  NoisyRig rig("x300");
  rig.format();
  rig.move_to("x300+mediacache");
  for (int mounts = 0; mounts < 2; ++mounts) {
    rig.mount();
    EXPECT_TRUE(rig.in_use().lost);
  }
  EXPECT_EQ(rig.calibrate(Scrutiny::kMeasureAnew).verdict, Verdict::kCacheHidesRotation);
  rig.mount();
  EXPECT_FALSE(rig.in_use().lost);

  rig.move_to("x300");
  rig.mount();
  rig.move_to("flash");
  rig.mount();
  EXPECT_FALSE(rig.in_use().lost) << "commits are quicker than ever";
}

TEST(RealHabits, SkippingPaysWhereWritesAreHeldUntilTheFlush) {
  NoisyRig rig("x300+nofua+holdwrites+jitter");
  ASSERT_TRUE(rig.format().skipping_pays);
  rig.mount();
  EXPECT_LT(rig.mean_commit(), 400us);
}

TEST(RealHabits, ASlowFlushIsAllowedForAndSwitchingTheCacheOffAvoidsIt) {
  for (const int flush_ms : {2, 10}) {
    NoisyRig rig(fmt::format("x300+nofua+holdwrites+flush_overhead_ms={}", flush_ms));
    const Calibration cached = rig.format();
    EXPECT_TRUE(cached.skipping_pays && !cached.noisy) << describe(cached);
    EXPECT_NEAR(to_milliseconds(cached.revolution), 8.334, 0.01);
    rig.mount();
    rig.mean_commit();
    EXPECT_NEAR(to_milliseconds(rig.mean_commit()), flush_ms * 1.1 + 0.4, flush_ms * 0.1 + 0.4);
    rig.drive->set_write_cache(false);
    EXPECT_LT(rig.calibrate(Scrutiny::kMeasureAnew).skipped_commit, 300us);
  }
}

TEST(RealHabits, AParkedDriveIsMeasuredAndMountedLikeAnyOther) {
  NoisyRig rig("x300+doze+park+unwritten");
  rig.clock.sleep_for(1h);
  const Calibration found = rig.format();
  EXPECT_TRUE(found.skipping_pays && !found.noisy);
  rig.clock.sleep_for(1h);
  rig.mount();
  EXPECT_FALSE(rig.journal->wants_calibration());
  for (int rest = 0; rest < 3; ++rest) {
    EXPECT_GT(rig.time_commit(1h), 600ms);
    EXPECT_LT(rig.mean_commit(), 500us);
  }
}

TEST(RealHabits, WakingFromADozeCostsNoRevolutionAndSlowsNoOtherCommit) {
  NoisyRig rig("x300+doze+jitter");
  rig.format();
  rig.mount();
  Duration after_doze{};
  Duration after_pause{};
  static constexpr int kRounds = 300;
  Random random(1);
  for (int round = -kRounds; round < kRounds; ++round) {
    const Duration dozing = rig.time_commit(from_milliseconds(100 + 400 * random.fraction()));
    const Duration awake = rig.time_commit(from_milliseconds(2 + 20 * random.fraction()));
    after_doze += round >= 0 ? dozing / kRounds : Duration{};
    after_pause += round >= 0 ? awake / kRounds : Duration{};
  }
  EXPECT_LT(after_doze, 4ms) << "of which waking takes 3";
  EXPECT_LT(after_pause, 600us);
}

}  // namespace
}  // namespace tracklfs::test
