// The emulated drive's platters and arm.
#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "sim/mechanics.hpp"
#include "sim/timed_drive.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

std::vector<PhysicalTrack> tracks_of(const Layout& layout) {
  std::vector<PhysicalTrack> tracks;
  for (Sector next; next.value < layout.sectors(); next = tracks.back().extent.end()) {
    tracks.push_back(layout.track_at(next));
    EXPECT_EQ(tracks.back().extent.start, next);
  }
  return tracks;
}

DriveModel small_serpentine(const std::string& more_lines = "") {
  return parse_model(
      "rpm = 6000\nsurfaces = 2\nserpentine_tracks = 3\nzone = 300 100 0.2\nseek = 1 1\n" +
          more_lines,
      "small");
}

TEST(DriveLayout, BuiltInModelsHaveTheirDrivesTrackCounts) {
  EXPECT_EQ(Layout(load_model("atlas10k2")).track_count(), 52'014);
  EXPECT_NEAR(ratio(Layout(load_model("cheetah15k5")).track_count(), 288'246), 1, 0.002);
  const Layout modern(load_model("x300"));
  EXPECT_NEAR(ratio(modern.track_count(), 3'279'583), 1, 0.002);
  EXPECT_NEAR(static_cast<double>(modern.sectors() * kSectorBytes), 5e12, 0.05e12);
}

TEST(DriveLayout, ASerpentineGoesInOnOneSurfaceAndOutOnTheNext) {
  const auto tracks = tracks_of(Layout(small_serpentine("surface_densities = 1 0.9")));
  const std::vector<int64_t> cylinders{0, 1, 2, 2, 1, 0};
  for (size_t index = 0; index < cylinders.size(); ++index) {
    EXPECT_EQ(tracks[index].cylinder, cylinders[index]);
    EXPECT_EQ(tracks[index].head, index / 3);
    EXPECT_EQ(tracks[index].extent.sectors, index < 3 ? 100 : 90);
  }
  std::set<std::pair<int64_t, int64_t>> places;
  for (const PhysicalTrack& track : tracks) {
    places.emplace(track.cylinder, track.head);
  }
  EXPECT_EQ(places.size(), 600);
}

TEST(DriveLayout, ASlippedDefectShortensItsTrack) {
  const Layout layout(small_serpentine("slipped_defects = 5"));
  const auto is_short = [](const PhysicalTrack& track) { return track.extent.sectors == 99; };
  EXPECT_EQ(std::ranges::count_if(tracks_of(layout), is_short), 5);
  EXPECT_EQ(layout.sectors(), 600 * 100 - 5);
}

TEST(DriveLayout, ARemappedDefectKeepsAddressesAndCostsADetour) {
  const Mechanics damaged(small_serpentine("remapped_defects = 5"), 0);
  int detours = 0;
  for (const PhysicalTrack& track : tracks_of(damaged.layout())) {
    EXPECT_EQ(track.extent.sectors, 100);
    const Arm on_track{track.cylinder, track.head};
    detours += damaged.read(on_track, {}, track.extent).seek > 0ms ? 1 : 0;
  }
  EXPECT_EQ(detours, 5);
}

TEST(DriveLayout, ASmallImageIsTheOuterTracksOrScaledTheWholeDrive) {
  const Sector last = sector_at(4 * kGiB - 4 * kMiB);
  EXPECT_GT(TimedDrive("x300").device.track_at(last)->bytes(), 1800 * kKiB);
  EXPECT_LT(TimedDrive("x300+scaled").device.track_at(last)->bytes(), 1100 * kKiB);
  // The average seek and half a revolution.
  EXPECT_NEAR(TimedDrive("x300+scaled").random_reads(1), 7.7 + 4.2, 0.8);
  EXPECT_LT(TimedDrive("x300").random_reads(1), 6);
}

TEST(DriveMechanics, TheNextSectorHasAlwaysJustPassed) {
  TimedDrive drive("x300+nocache");
  drive.write({{0}, 8});
  EXPECT_NEAR(drive.write({{8}, 8}), drive.revolution_ms, 0.05);
  EXPECT_LT(drive.write({{8 + 160}, 8}), 0.4);
}

TEST(DriveMechanics, OnlyAZeroLatencyDriveReadsATrackInOneRevolution) {
  const auto track_revolutions = [](const std::string& lines) {
    const Mechanics mechanics(small_serpentine(lines), 0);
    return to_milliseconds(mechanics.read({}, TimePoint{2500us}, {{0}, 100}).arm.free -
                           TimePoint{2500us}) /
           10;
  };
  EXPECT_NEAR(track_revolutions("zero_latency = yes"), 1, 0.011);
  EXPECT_NEAR(track_revolutions("zero_latency = no"), 1.75, 0.011);
}

TEST(DriveMechanics, AWriteSettlesAfterASeek) {
  const Mechanics mechanics(small_serpentine("write_settle_ms = 0.5"), 0);
  const Extent elsewhere{{1000}, 1};
  EXPECT_EQ(mechanics.write({}, {}, elsewhere, {}).seek - mechanics.read({}, {}, elsewhere).seek,
            500us);
  EXPECT_EQ(mechanics.write({}, {}, {{50}, 1}, {}).seek, 0us);
}

TEST(DriveMechanics, PartOfAPhysicalSectorCostsARevolutionMore) {
  const double whole = TimedDrive("x300+nocache").write({{800}, 8});
  TimedDrive drive("x300+nocache");
  EXPECT_EQ(drive.device.info().logical_sector_bytes, 512);
  EXPECT_EQ(drive.device.info().physical_sector_bytes, 4096);
  EXPECT_NEAR(drive.write({{801}, 1}), whole + drive.revolution_ms, 0.01);
}

TEST(DriveMechanics, DriftMovesTheAngleOverSeconds) {
  const Mechanics steady(small_serpentine(), 0);
  const Mechanics drifting(small_serpentine("drift_ppm = 100"), 0);
  const auto apart = [&](Duration time) {
    return std::abs(drifting.angle_at(TimePoint{time}) - steady.angle_at(TimePoint{time}));
  };
  EXPECT_LT(apart(15ms), 0.001);
  EXPECT_GT(apart(10'005ms), 0.05);
}

TEST(DriveMechanics, JitterDelaysCompletionsAndReplaysFromItsSeed) {
  const auto mean_ms = [](const std::string& spec) { return TimedDrive(spec).random_reads(1); };
  EXPECT_NEAR(mean_ms("flash+jitter_ms=0.05") - mean_ms("flash"), 0.05, 0.01);
  EXPECT_EQ(mean_ms("flash+jitter"), mean_ms("flash+jitter"));
  EXPECT_NE(mean_ms("flash+jitter"), mean_ms("flash+jitter+seed=2"));
}

}  // namespace
}  // namespace tracklfs::test
