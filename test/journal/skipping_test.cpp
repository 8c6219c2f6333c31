// The skip model against emulated drives, in virtual time.
#include <algorithm>
#include <cmath>
#include <functional>

#include "base/aligned_buffer.hpp"
#include "device/memory_device.hpp"
#include "journal/journal_fixture.hpp"
#include "journal/sector_size.hpp"
#include "journal/verdict.hpp"
#include "sim/sim_device.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

// What a run of commits took, in revolutions.
struct CommitTimes {
  double median = 0;
  double mean = 0;
  double missed_share = 0;  // as the journal counts it
  double slow_share = 0;    // of commits that took longer than a revolution
};

// The host between the journal and its drives. It is late at random, and may keep mirrors.
class LateHost final : public BlockDevice {
 public:
  LateHost(BlockDevice& drive, Clock& clock) : shown(drive.info()), drive_(drive), clock_(clock) {}

  const DeviceInfo& info() const override { return shown; }
  void submit(IoRequest& request) override {
    dawdle();
    drive_.submit(request);
  }
  void wait(IoRequest& request) override {
    drive_.wait(request);
    if (preempted_share > 0 && random_.chance(preempted_share)) {
      clock_.sleep_for(Duration(random_.below(Duration(6ms).count())));
      request.completed = clock_.now();
    }
  }
  bool range_write(IoRequest& request, std::span<const Extent> ranges, uint64_t unit) override {
    return drive_.range_write(request, ranges, unit);
  }
  std::vector<BlockDevice*> mirrors() override {
    return twin == nullptr ? BlockDevice::mirrors() : std::vector<BlockDevice*>{this, twin};
  }

  DeviceInfo shown;
  Duration min_delay{};
  Duration mean_extra_delay{};
  double preempted_share = 0;  // of completions, which are then seen milliseconds late
  BlockDevice* twin = nullptr;

 private:
  void dawdle() {
    const double extra = -std::log(1 - random_.fraction()) * to_seconds(mean_extra_delay);
    clock_.sleep_for(min_delay + from_seconds(extra));
  }

  BlockDevice& drive_;
  Clock& clock_;
  Random random_{5};
};

// A journal on an emulated drive. Its image can move to another drive.
class SkippingRig {
 public:
  explicit SkippingRig(const std::string& spec) { move_to(spec); }

  void move_to(const std::string& spec) {
    journal.reset();
    model = load_model(spec);
    drive.emplace(model, image, clock);
    host.emplace(*drive, clock);
  }

  Calibration format() { return format_journal(*host, clock, region); }

  // Returns how long mounting took.
  Duration mount(JournalMode mode = JournalMode::kSkip) {
    const TimePoint started = clock.now();
    journal.emplace(*host, clock, region, mode, kFirstPosition);
    released_next_ = kFirstPosition;
    return clock.now() - started;
  }

  void start() {
    format();
    mount();
  }

  // Releases space as checkpoints would. `before` runs ahead of each commit.
  CommitTimes run(
      size_t commits, size_t payload_bytes = 4200, const std::function<void()>& before = [] {}) {
    const std::vector<std::byte> payload(payload_bytes);
    const uint64_t missed_before = journal->stats().missed_revolutions;
    std::vector<double> times;
    CommitTimes result;
    while (times.size() < commits) {
      before();
      const TimePoint issued = clock.now();
      EXPECT_TRUE(journal->commit(payload));
      times.push_back(in_revolutions(clock.now() - issued));
      result.mean += times.back() / static_cast<double>(commits);
      result.slow_share += times.back() > 1 ? ratio(1, commits) : 0;
      if (journal->fullness() > 0.5) {
        journal->release(std::exchange(released_next_, journal->position()));
      }
    }
    std::ranges::sort(times);
    result.median = times[commits / 2];
    result.missed_share = ratio(journal->stats().missed_revolutions - missed_before, commits);
    return result;
  }

  CommitTimes run_thinking(size_t commits, Duration longest) {
    return run(commits, 4200, [&] { clock.sleep_for(Duration(random.below(longest.count()))); });
  }

  void read_at(Sector sector) {
    AlignedBuffer block(kBlockBytes);
    host->read(sector, block.bytes());
    journal->note_other_io(sector);
  }

  double in_revolutions(Duration time) const {
    return model.rotates() ? ratio(time.count(), model.revolution().count()) : 0;
  }

  VirtualClock clock;
  Random random{1};
  MemoryDevice image{2 * kGiB};
  JournalRegion region = region_of(32 * kMiB, kBlockBytes);
  DriveModel model;
  std::optional<SimDevice> drive;
  std::optional<LateHost> host;
  std::optional<Journal> journal;

 private:
  JournalPosition released_next_;
};

// A drive, and the revolutions that a small commit may take on it: its controller's overhead,
// the transfer, and a little.
struct SkippingDrive {
  const char* spec;
  double small_commit;
};

void PrintTo(const SkippingDrive& drive, std::ostream* out) {
  *out << drive.spec;
}

class SkippingOnEachDrive : public testing::TestWithParam<SkippingDrive> {
 protected:
  SkippingRig rig{GetParam().spec};
  double small_commit = GetParam().small_commit;
};

TEST_P(SkippingOnEachDrive, CalibrationFindsTheRevolutionAndTheGain) {
  const Calibration calibration = rig.format();
  EXPECT_LT(rig.clock.now(), TimePoint(5s));
  ASSERT_TRUE(calibration.skipping_pays);
  EXPECT_NEAR(rig.in_revolutions(calibration.revolution), 1, 0.001);
  EXPECT_GT(rig.in_revolutions(calibration.sequential_commit), 0.95);
  EXPECT_LT(rig.in_revolutions(calibration.skipped_commit), small_commit);

  const Calibration stored = stored_calibration(*rig.host, rig.region).value();
  EXPECT_EQ(stored.skipped_commit, calibration.skipped_commit);
  EXPECT_LT(rig.mount(), 300ms) << "a model that fits is not measured again";
}

TEST_P(SkippingOnEachDrive, CommitsBackToBackStayQuickAcrossTracksAndLaps) {
  rig.start();
  const CommitTimes times = rig.run(10'000);
  EXPECT_GT(rig.journal->written_bytes(), 2 * rig.region.extent.bytes());
  EXPECT_LT(times.median, small_commit);
  EXPECT_LT(times.mean, 1.5 * small_commit);
  EXPECT_LT(times.missed_share, 0.02);
}

TEST_P(SkippingOnEachDrive, ThinkTimeCostsNoRevolution) {
  rig.start();
  for (const Duration longest : {Duration(500us), Duration(20ms), Duration(1s)}) {
    const CommitTimes times = rig.run_thinking(1000, longest);
    EXPECT_LT(times.median, small_commit + 0.05) << longest.count();
    EXPECT_LT(times.slow_share, 0.05) << longest.count();
  }
}

INSTANTIATE_TEST_SUITE_P(
    Journal, SkippingOnEachDrive,
    testing::Values(SkippingDrive{"x300", 0.03}, SkippingDrive{"x300+nocache", 0.03},
                    SkippingDrive{"x300+nofua", 0.03}, SkippingDrive{"x300+4kn+scaled", 0.03},
                    SkippingDrive{"x300+jitter+drift", 0.04}, SkippingDrive{"atlas10k", 0.18},
                    SkippingDrive{"atlas10k2+nocache", 0.16},
                    SkippingDrive{"cheetah15k5+jitter+drift", 0.16}));

TEST(Skipping, TheSequentialModeWaitsARevolutionForEachCommit) {
  SkippingRig rig("x300");
  rig.format();
  rig.mount(JournalMode::kSequential);
  EXPECT_GT(rig.run(100).median, 1);
  EXPECT_EQ(rig.journal->stats().mode, JournalMode::kSequential);
}

TEST(Skipping, ACommitOfAnySizeCostsLittleMoreThanItsTransfer) {
  for (const size_t bytes : {uint64_t{100}, 12 * kKiB, 40 * kKiB, 200 * kKiB, 700 * kKiB}) {
    SkippingRig rig("x300");
    rig.start();
    const double transfer = ratio(bytes, rig.drive->track_at(rig.region.extent.start)->bytes());
    const CommitTimes times = rig.run(300, bytes);
    EXPECT_LT(times.mean, 1.6 * transfer + 0.05) << bytes;
  }
}

TEST(Skipping, SizesMayAlternate) {
  SkippingRig rig("x300+jitter");
  rig.start();
  for (int round = 0; round < 400; ++round) {
    rig.run(1, rig.random.below(100 * kKiB));
    rig.run(rig.random.between(1, 2));
  }
  const JournalStats stats = rig.journal->stats();
  EXPECT_LT(ratio(stats.missed_revolutions, stats.commits), 0.04);
  EXPECT_LT(rig.run(200).median, 0.05);
}

TEST(Skipping, CommitsFillTheDrivesSectorsThoughTheVolumeWasMadeForSmallerOnes) {
  for (const uint64_t claimed : {kSectorBytes, kBlockBytes}) {
    SkippingRig rig("atlas10k");
    rig.region = region_of(8 * kMiB);
    rig.region.extent.start += 3;
    rig.format();
    rig.move_to("x300");
    rig.host->shown.physical_sector_bytes = claimed;
    churn(*rig.host, rig.clock, rig.region, 300);
    rig.mount();
    EXPECT_LT(rig.run(200).median, 0.04) << claimed;
    rig.mount(JournalMode::kSequential);
    EXPECT_LT(rig.run(20).median, 1.1) << claimed;
  }
}

TEST(Skipping, TimingShowsTheTrueSectorSize) {
  for (const char* spec : {"x300", "x300+nocache+jitter", "atlas10k", "cheetah15k5+nocache"}) {
    SkippingRig rig(spec);
    rig.host->shown.physical_sector_bytes = kSectorBytes;
    EXPECT_EQ(true_sector_bytes(*rig.host, rig.clock, Sector{1001}),
              rig.model.physical_sector_bytes)
        << spec;
  }
}

TEST(Skipping, AHeadThatComesBackFromOtherWorkWaitsOnlyForItsSeek) {
  SkippingRig rig("x300+scaled+jitter");
  rig.start();
  const auto read_elsewhere = [&] {
    rig.read_at(sector_at(rig.random.below(2 * kGiB / kBlockBytes) * kBlockBytes));
  };
  rig.run(500, 4200, read_elsewhere);
  const CommitTimes skipping = rig.run(1000, 4200, read_elsewhere);
  rig.mount(JournalMode::kSequential);
  const CommitTimes sequential = rig.run(1000, 4200, read_elsewhere);
  EXPECT_LT(skipping.mean, sequential.mean - 0.25) << "of the half revolution that can be saved";
  EXPECT_LT(skipping.missed_share, 0.12);
}

TEST(Skipping, ANoisyHostIsAllowedForAndAQuietOneIsUsedAgain) {
  SkippingRig rig("x300");
  rig.start();
  rig.host->min_delay = 200us;
  rig.host->mean_extra_delay = 100us;
  rig.run(200);
  const CommitTimes noisy = rig.run(2000);
  EXPECT_LT(noisy.mean, 0.14);
  EXPECT_LT(noisy.missed_share, 0.04);

  rig.host->min_delay = {};
  rig.host->mean_extra_delay = {};
  rig.run(3000);
  EXPECT_LT(rig.run(1000).median, 0.04);
}

TEST(Skipping, OneMissDoesNotLeadToTheNextOnAHostThatIsSlowAfterWaiting) {
  SkippingRig rig("x300");
  rig.start();
  TimePoint issued = rig.clock.now();
  const auto delay_host = [&] {
    const bool slept = rig.clock.now() - std::exchange(issued, rig.clock.now()) > 4ms;
    rig.host->min_delay = rig.random.chance(0.005) ? 2ms : (slept ? 400us : 0us);
  };
  rig.run(2000, 4200, delay_host);
  const CommitTimes times = rig.run(3000, 4200, delay_host);
  EXPECT_LT(times.missed_share, 0.012);
  EXPECT_LT(times.median, 0.03);
}

TEST(Skipping, CalibratingOnANoisyHostStillFindsTheGain) {
  SkippingRig rig("x300+jitter_ms=0.06");
  rig.host->mean_extra_delay = 150us;
  for (int attempt = 0; attempt < 8; ++attempt) {
    rig.start();
    EXPECT_LT(rig.run(1500).mean, 0.2) << attempt;
  }
}

TEST(Skipping, AHostWhoseProcessorsAreOverloadedStillGetsAUsefulModel) {
  SkippingRig rig("x300+jitter");
  rig.region = region_of(16 * kMiB);
  rig.host->shown.physical_sector_bytes = kSectorBytes;
  for (int attempt = 0; attempt < 20; ++attempt) {
    rig.host->preempted_share = 0.55;
    EXPECT_TRUE(rig.format().skipping_pays) << attempt;
    rig.mount();
    rig.host->preempted_share = 0;
    rig.run(300);
    EXPECT_LT(rig.run(1000).mean, 0.1) << attempt;
  }
}

TEST(Skipping, TheAngleIsFoundAgainAfterAnHourOfRest) {
  SkippingRig rig("x300+drift+jitter");
  rig.start();
  for (int rest = 0; rest < 5; ++rest) {
    rig.clock.sleep_for(1h);
    rig.run(3);
    EXPECT_LT(rig.run(50).mean, 0.1);
  }
}

TEST(Skipping, AnImageOnAnotherDriveIsMeasuredAnew) {
  SkippingRig rig("x300");
  rig.format();
  for (const char* spec : {"cheetah15k5", "atlas10k", "atlas10k2", "flash", "x300",
                           "x300+mediacache", "x300+rpm=5400", "x300+rpm=5400+scaled"}) {
    rig.move_to(spec);
    rig.mount();
    const bool pays = rig.model.rotates() && rig.model.media_cache_write == Duration{};
    EXPECT_EQ(rig.journal->stats().mode, pays ? JournalMode::kSkip : JournalMode::kSequential)
        << spec;
    EXPECT_LT(rig.run(1000).mean, pays ? 0.27 : 0.5) << spec;
    EXPECT_LT(rig.mount(), 500ms) << spec;
  }
}

TEST(Skipping, ADamagedModelIsReplaced) {
  SkippingRig rig("x300");
  rig.format();
  rig.image.poke(byte_offset(rig.region.extent.start) + 100, text_bytes("rot"));
  EXPECT_FALSE(stored_calibration(*rig.host, rig.region));
  rig.mount();
  EXPECT_LT(rig.run(200).median, 0.04);
  EXPECT_TRUE(stored_calibration(*rig.host, rig.region));
}

TEST(Skipping, ItIsOffWhereItGainsNothing) {
  for (const char* spec : {"flash", "x300+mediacache", "x300+mediacache+nocache+jitter"}) {
    SkippingRig rig(spec);
    rig.host->preempted_share = 0.5;
    EXPECT_FALSE(rig.format().skipping_pays) << spec << ", on a busy host";
    rig.host->preempted_share = 0;
    const TimePoint started = rig.clock.now();
    const Calibration calibration = rig.format();
    EXPECT_LT(rig.clock.now() - started, 1s) << spec;
    EXPECT_FALSE(calibration.skipping_pays) << spec;
    EXPECT_EQ(calibration.revolution, Duration{}) << spec;
    rig.mount();
    EXPECT_EQ(rig.journal->stats().mode, JournalMode::kSequential) << spec;
  }
}

TEST(Skipping, TheVerdictGivesTheGainOrWhyThereIsNone) {
  const auto says = [](const char* spec, const char* words) {
    const std::string text = describe(SkippingRig(spec).format());
    return testing::AssertionResult(text.find(words) != std::string::npos) << text;
  };
  EXPECT_TRUE(says("x300", "8.33 ms (7200 rpm)"));
  EXPECT_TRUE(says("x300", "skipping pays"));
  EXPECT_TRUE(says("x300+mediacache", "gains nothing: a cache in the drive"));
  EXPECT_TRUE(says("flash", "gains nothing: commits wait for no rotation"));
}

TEST(Skipping, TheModelComesCloseToADriveThatPlacesWritesItself) {
  SkippingRig native("x300+rangewrites");
  native.start();
  const CommitTimes bound = native.run_thinking(2000, 20ms);
  EXPECT_GT(native.drive->counters().range_estimates, 0U);
  SkippingRig modelled("x300");
  modelled.start();
  const CommitTimes times = modelled.run_thinking(2000, 20ms);
  EXPECT_LE(bound.mean, times.mean);
  EXPECT_LT(times.mean, bound.mean + 0.03);
}

TEST(Skipping, EachMirrorIsAimedAtByItself) {
  SkippingRig rig("x300");
  MemoryDevice second_image(2 * kGiB);
  SimDevice second(load_model("x300+rpm=7150+seed=2"), second_image, rig.clock);
  rig.host->twin = &second;
  rig.start();
  const CommitTimes times = rig.run_thinking(2000, 5ms);
  EXPECT_LT(times.median, 0.08);
  EXPECT_LT(times.slow_share, 0.03);
}

TEST(Skipping, WhatCommitsTeachIsKeptForTheNextMount) {
  SkippingRig rig("x300+scaled");
  const auto read_far_away = [&] { rig.read_at(sector_at(kGiB + rig.random.below(4096) * 4096)); };
  rig.start();
  const CommitTimes first = rig.run(10, 4200, read_far_away);
  rig.run(50, 4200, read_far_away);
  rig.journal->save_model();
  rig.mount();
  rig.run(2);
  EXPECT_LT(rig.run(10, 4200, read_far_away).mean, first.mean);
}

TEST(Skipping, UnreleasedCommitsSurviveManyLaps) {
  for (const char* spec : {"x300", "atlas10k+nofua", "cheetah15k5+rangewrites"}) {
    SkippingRig rig(spec);
    churn(*rig.host, rig.clock, region_of(4 * kMiB, rig.model.physical_sector_bytes), 1000);
  }
}

}  // namespace
}  // namespace tracklfs::test
