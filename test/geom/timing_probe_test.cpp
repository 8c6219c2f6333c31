#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <functional>

#include "geom/fixtures.hpp"
#include "sim/drive_data.hpp"
#include "support/effort.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

struct BlindProbe {
  ProbeResult result;
  Accuracy accuracy;
  double revolutions_per_track = 0;
};

BlindProbe probe_blind(BlankDrive& drive, BlindDevice& device) {
  BlindProbe probe{probe_device(device, drive.clock, whole_probe())};
  const DiskProfile& profile = probe.result.profile;
  probe.accuracy = accuracy_of(profile.tracks, drive.device, device.info().offset_on_drive);
  probe.revolutions_per_track =
      ratio(to_seconds(probe.result.elapsed) * profile.rpm() / 60, probe.accuracy.real);
  return probe;
}

BlindProbe probe_blind(BlankDrive& drive) {
  BlindDevice device(drive);
  return probe_blind(drive, device);
}

void print_probe(const BlindProbe& probe) {
  fmt::print("{} of {} boundaries, {} invented, {:.3f} revolutions a track, {:.0f} s\n",
             probe.accuracy.found, probe.accuracy.real, probe.accuracy.invented,
             probe.revolutions_per_track, to_seconds(probe.result.elapsed));
}

TEST(TimingProbe, FindsTheRealCheetahsTracks) {
  if (!has_drive_data()) {
    GTEST_SKIP() << kNoDriveData;
  }
  BlankDrive drive(measured_cheetah("jitter_ms = 0.02\ndrift_ppm = 100"));
  const BlindProbe probe = probe_blind(drive);
  print_probe(probe);
  EXPECT_EQ(probe.accuracy.real, 288'246);
  EXPECT_GE(probe.accuracy.share(), 0.999);
  EXPECT_LE(probe.accuracy.invented, 288);
  EXPECT_LE(probe.revolutions_per_track, 2);
}

TEST(TimingProbe, MapsAModernDriveAtUnderHalfARevolutionATrack) {
  BlankDrive drive(load_model("x300+jitter+drift"), 512 * kGiB);
  const BlindProbe probe = probe_blind(drive);
  print_probe(probe);
  EXPECT_GE(probe.accuracy.share(), 0.999);
  EXPECT_LE(probe.revolutions_per_track, 0.5);
  EXPECT_NEAR(probe.result.profile.rpm(), 7199.6, 2);
  EXPECT_EQ(probe.result.profile.zero_latency, false);
}

DriveModel random_drive(uint64_t seed) {
  Random random(seed);
  DriveModel model = load_model("cheetah15k5+jitter+drift");
  model.seed = seed;
  model.rpm = static_cast<double>(random.between(5400, 15'000));
  model.physical_sector_bytes = random.chance(0.5) ? 512 : 4096;
  model.surfaces = random.between(1, 8);
  model.serpentine_tracks = random.chance(0.2) ? random.between(1, 3) : random.between(1, 400);
  model.zero_latency = random.chance(0.5);
  model.read_segments = random.between(0, 32);
  model.slipped_defects = random.between(0, 40);
  model.remapped_defects = random.between(0, 10);
  const double skew = 1.0 / 16 + random.fraction() * 3 / 16;
  model.head_switch = from_seconds(0.9 * skew * 60 / model.rpm);
  model.seek_curve = {{1, model.head_switch}, {100, model.head_switch + 1ms}, {3000, 8ms}};
  model.zones.clear();
  for (uint64_t sectors = random.between(300, 1500); model.zones.size() < 3;
       sectors -= random.between(1, sectors / 8)) {
    model.zones.push_back({random.between(600, 1200) / model.surfaces, sectors, skew,
                           skew + random.fraction() * 0.4});
  }
  if (random.chance(0.6)) {
    while (model.surface_densities.size() < model.surfaces) {
      model.surface_densities.push_back(1 - 0.15 * random.fraction());
    }
  }
  return model;
}

TEST(TimingProbe, FindsTheTracksOfAHundredRandomDrives) {
  for (uint64_t seed = 1; seed <= trials(100); ++seed) {
    SCOPED_TRACE(seed);
    const DriveModel model = random_drive(seed);
    BlankDrive drive(model);
    const BlindProbe probe = probe_blind(drive);
    EXPECT_GE(probe.accuracy.share(), 0.999) << probe.accuracy.real - probe.accuracy.found;
    EXPECT_LE(probe.accuracy.invented, probe.accuracy.real / 1000);
    EXPECT_NEAR(probe.result.profile.rpm(), model.rpm, model.rpm / 1000);
    EXPECT_EQ(probe.result.profile.zero_latency, model.zero_latency);
  }
}

// Reports some completions late, and some a revolution late.
class ErraticDevice final : public BlindDevice {
 public:
  ErraticDevice(BlankDrive& drive, Duration revolution)
      : BlindDevice(drive), revolution_(revolution) {}

  void submit(IoRequest& request) override {
    drive_.clock.sleep_for(60us);
    BlindDevice::submit(request);
  }

  void wait(IoRequest& request) override {
    BlindDevice::wait(request);
    if (random_.chance(0.1)) {
      drive_.clock.sleep_for(from_milliseconds(3 * random_.fraction()));
    }
    if (random_.chance(0.1)) {
      drive_.clock.sleep_for(revolution_);
    }
  }

 private:
  Duration revolution_;
  Random random_{7};
};

TEST(TimingProbe, BearsOutliers) {
  for (const char* name : {"atlas10k+jitter", "cheetah15k5+jitter", "x300+jitter+scaled"}) {
    SCOPED_TRACE(name);
    const DriveModel model = load_model(name);
    BlankDrive drive(model, 4 * kGiB);
    ErraticDevice device(drive, model.revolution());
    const BlindProbe probe = probe_blind(drive, device);
    print_probe(probe);
    EXPECT_GE(probe.accuracy.share(), 0.99);
  }
}

// Caches the whole of each track that it reads, and the next, at once.
class GreedyCacheDevice final : public BlindDevice {
 public:
  using BlindDevice::BlindDevice;

  void submit(IoRequest& request) override {
    const auto hit = std::ranges::find_if(
        segments_, [&](const Extent& segment) { return segment.contains(request.extent()); });
    Extent segment = *drive_.device.track_at(request.start);
    segment.sectors *= 2;
    if (hit != segments_.end()) {
      segment = *hit;
      segments_.erase(hit);
      drive_.clock.sleep_for(100us);
    } else {
      drive_.device.execute(request);
    }
    segments_.push_front(segment);
    segments_.resize(16);
  }
  void wait(IoRequest& /*request*/) override {}

 private:
  std::deque<Extent> segments_;
};

TEST(TimingProbe, DefeatsACacheThatHoldsWholeTracks) {
  for (const char* name : {"atlas10k+noreadcache+jitter", "x300+noreadcache+jitter"}) {
    SCOPED_TRACE(name);
    const DriveModel model = load_model(name);
    BlankDrive drive(model, 4 * kGiB);
    GreedyCacheDevice device(drive);
    const BlindProbe probe = probe_blind(drive, device);
    print_probe(probe);
    EXPECT_GE(probe.accuracy.share(), 0.999);
    EXPECT_NEAR(probe.result.profile.rpm(), model.rpm, 3);
    EXPECT_EQ(probe.result.profile.zero_latency, model.zero_latency);
  }
}

TEST(TimingProbe, FindsTheTracksOfAPartition) {
  BlankDrive drive(load_model("x300+jitter"), kGiB);
  BlindDevice device(drive);
  device.become_partition(sector_at(kMiB));
  const BlindProbe probe = probe_blind(drive, device);
  EXPECT_EQ(probe.accuracy.found, probe.accuracy.real);
  EXPECT_EQ(probe.accuracy.invented, 0);
}

TEST(TimingProbe, GoesOnInShortSlices) {
  BlankDrive drive(load_model("x300+jitter+drift"), 8 * kGiB);
  BlindDevice device(drive);
  TrackProber prober(device, drive.clock);
  TrackMap map;
  const Sector first = sector_at(kGiB);
  for (Sector at = first; at < device.info().whole().end(); drive.clock.sleep_for(7s)) {
    const TimePoint start = drive.clock.now();
    const ProbeSlice slice = prober.probe({at, device.info().whole().end() - at}, 100ms);
    ASSERT_LT(drive.clock.now() - start, 5s);
    for (const TrackRun& run : slice.tracks.runs()) {
      map.append(run);
    }
    at = slice.reached;
  }
  EXPECT_EQ(accuracy_of(map, drive.device).invented, 0);
  EXPECT_EQ(map.known_sectors(), device.info().whole().end() - drive.device.track_at(first)->end());
  EXPECT_EQ(drive.device.counters().writes, 0);
}

TEST(TimingProbe, YieldsAfterOneReadAndCarriesOnLater) {
  BlankDrive drive(load_model("x300"), kGiB);
  BlindDevice device(drive);
  TrackProber prober(device, drive.clock);
  const Extent whole = drive.device.info().whole();
  drive.device.reset_counters();
  const ProbeSlice stopped = prober.probe(
      whole, 1h, [&](uint64_t, uint64_t) { return drive.device.counters().reads < 3; });
  EXPECT_EQ(drive.device.counters().reads, 3);
  EXPECT_EQ(stopped.reached, whole.start);
  EXPECT_EQ(accuracy_of(prober.probe(whole, 1h).tracks, drive.device).share(), 1);
}

TEST(TimingProbe, KeepsToItsBudgetAndResumesFromAProfile) {
  BlankDrive drive(load_model("x300+jitter"), 64 * kGiB);
  BlindDevice device(drive);
  const ProbeResult first = probe_device(device, drive.clock, {.budget = 20s});
  EXPECT_LT(first.elapsed, 25s);
  EXPECT_FALSE(first.profile.complete());

  ProbeOptions options = whole_probe();
  options.resume = parse_profile(format_profile(first.profile), "saved");
  const ProbeResult second = probe_device(device, drive.clock, options);
  EXPECT_TRUE(second.profile.complete());
  EXPECT_EQ(accuracy_of(second.profile.tracks, drive.device).share(), 1);
  EXPECT_NEAR(to_seconds(first.remaining) / to_seconds(second.elapsed), 1.25, 0.75);
}

TEST(TimingProbe, StopsWhenProgressSaysSo) {
  BlankDrive drive(load_model("x300+blind"), kTiB);
  ProbeOptions options = whole_probe();
  options.progress = [](uint64_t done, uint64_t) { return done < sector_at(kGiB).value; };
  const ProbeResult result = probe_device(drive.device, drive.clock, options);
  EXPECT_LT(result.profile.probed_to, sector_at(2 * kGiB));
  EXPECT_GT(result.profile.tracks.track_count(), 300);
}

// Completes each request when a function of the time says so.
class LatencyDevice final : public BlockDevice {
 public:
  using Completion = std::function<TimePoint(TimePoint)>;

  LatencyDevice(Clock& clock, Completion completion)
      : clock_(clock), completion_(std::move(completion)) {}

  const DeviceInfo& info() const override { return info_; }
  void submit(IoRequest& /*request*/) override { clock_.sleep_until(completion_(clock_.now())); }
  void wait(IoRequest& /*request*/) override {}

 private:
  Clock& clock_;
  Completion completion_;
  DeviceInfo info_{.name = "virtual", .size_bytes = 100 * kGiB};
};

void expect_no_rotation(const LatencyDevice::Completion& completion) {
  VirtualClock clock;
  LatencyDevice device(clock, completion);
  const ProbeResult result = probe_device(device, clock, whole_probe());
  EXPECT_FALSE(result.profile.rotating);
  EXPECT_TRUE(result.profile.tracks.empty());
  EXPECT_LT(result.elapsed, 1s);
}

TEST(TimingProbe, SeesNoRotationInANoisyVirtualDisk) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const double floor_ms = 10 * random.fraction();
    const double spread_ms = seed % 4 == 0 ? 0 : 15 * random.fraction();
    expect_no_rotation([&](TimePoint now) {
      return now + from_milliseconds(floor_ms + spread_ms * random.fraction());
    });
  }
}

TEST(TimingProbe, DoesNotTakeATimersTicksForRotation) {
  for (const Duration tick : {1ms, 4ms, 10ms}) {
    expect_no_rotation([&](TimePoint now) { return now + tick - now.time_since_epoch() % tick; });
  }
}

TEST(TimingProbe, SeesNoRotationInFlash) {
  BlankDrive drive(load_model("flash+jitter"), kTiB);
  const ProbeResult result = probe_device(drive.device, drive.clock);
  EXPECT_FALSE(result.profile.rotating);
  EXPECT_LT(result.elapsed, 10ms);
}

TEST(Probe, TakesTracksFromADeviceThatTranslates) {
  BlankDrive drive(load_model("atlas10k"));
  const ProbeResult result = probe_device(drive.device, drive.clock);
  EXPECT_EQ(result.method, ProbeMethod::kTranslation);
  EXPECT_EQ(accuracy_of(result.profile.tracks, drive.device).share(), 1);
  EXPECT_NEAR(result.profile.rpm(), 10'025, 10);
  EXPECT_LT(result.elapsed, 1s);
}

}  // namespace
}  // namespace tracklfs::test
