// Volumes whose journal has satellites: making them, upgrading to them, and crashing.
#include "maintenance/satellites.hpp"

#include <fmt/ranges.h>

#include <cstdlib>
#include <fstream>

#include "check/check.hpp"
#include "cli/scratch_folder.hpp"
#include "crash_simulator/simulator.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/test_volume.hpp"
#include "maintenance/align.hpp"
#include "maintenance/upgrade.hpp"

namespace tracklfs::test {
namespace {

const CheckOptions kSatelliteCheck{.cache_bytes = 2 * kMiB};

bool is_full_run() {
  return std::getenv("TRACKLFS_FULL") != nullptr;
}

std::vector<Extent> satellites_of(TestVolume& disk) {
  return disk->superblock().journal_region().satellites;
}

void expect_no_segment_over_a_satellite(TestVolume& disk) {
  const std::vector<Extent> satellites = satellites_of(disk);
  ASSERT_FALSE(satellites.empty());
  for (const SegmentEntry& segment : disk.segments()) {
    for (const Extent satellite : satellites) {
      ASSERT_FALSE(segment.extent().overlaps(satellite)) << byte_offset(satellite.start);
    }
  }
}

// Appends a block durably, as if other work had just taken the head to each satellite in turn.
void commit_in_each_satellite(TestVolume& disk, InodeNumber file) {
  for (const Extent satellite : satellites_of(disk)) {
    disk.write(file, disk->inodes().stat(file).size, std::string(kBlockBytes, 's'));
    disk.parts().stream.journal()->note_other_io(satellite.end());
    disk->syncer().sync_file(file);
  }
}

TEST(SatelliteVolume, LosesNothingToPowerCuts) {
  const DriveModel model = load_model("atlas10k+scaled");
  CrashRig rig{.format = {.satellites = true}};
  rig.drives[0].size_bytes = 20 * kMiB;
  rig.assemble = [&](std::span<BlockDevice* const> drives, Clock& clock, bool) {
    return std::make_shared<SimDevice>(model, *drives[0], clock);
  };
  const CrashTally tally = simulate_many_crashes(rig, 200);
  fmt::print("{}\n", tally.text());
  if (tally.states >= 200) {
    for (const char* phase : {"commit in a satellite", "torn satellite", "torn commit", "cleaning",
                              "checkpoint", "recovery", "commit during a checkpoint"}) {
      EXPECT_GT(tally.count(phase), 0U) << "never reached: " << phase;
    }
  }
}

TEST(SatelliteVolume, IsTheDefaultOnARotatingDriveThatIsLargeEnough) {
  const auto count = [](const char* model, uint64_t bytes) {
    TestVolume disk({.device_bytes = bytes, .model = model, .probe = false});
    disk->close();
    EXPECT_FALSE(lacks_satellites(disk.device(), disk.clock)) << model << ", " << bytes;
    return satellites_of(disk).size();
  };
  EXPECT_EQ(count("x300", kGiB), 4U);
  EXPECT_EQ(count("x300", 500 * kMiB), 0U);
  EXPECT_EQ(count("flash", kGiB), 0U);
  EXPECT_EQ(count("x300+mediacache", kGiB), 0U);
}

TEST(SatelliteVolume, LosesLittleSpaceToThemAndAligningKeepsOffThem) {
  TestSetup setup{.device_bytes = kGiB, .model = "x300+scaled"};
  TestVolume with(setup);
  expect_no_segment_over_a_satellite(with);
  setup.format.satellites = false;
  TestVolume without(setup);
  EXPECT_GT(ratio(with->space().total_blocks, without->space().total_blocks), 0.98);

  TestVolume unaligned({.device_bytes = kGiB, .model = "x300+scaled", .probe = false});
  EXPECT_GT(align_segments(*unaligned.volume, unaligned.housekeeper->cleaner(), {}).aligned_bytes,
            kGiB / 2);
  expect_no_segment_over_a_satellite(unaligned);
}

TEST(SatelliteVolume, RecoversWithinTenSecondsOnTwentyTerabytes) {
  // An X300 with more surfaces. By default a sample of its tracks stands for it.
  const ScratchFolder scratch;
  std::ofstream(scratch / "model")
      << fmt::format("base = x300\nscaled = yes\nsurfaces = 40\nsurface_densities = {}\n",
                     fmt::join(std::vector(40, 1), " "));
  const uint64_t bytes = is_full_run() ? round_down(20'000'000'000'000, kMiB) : 16 * kGiB;
  TestVolume disk(
      {.device_bytes = bytes, .model = scratch / "model", .probe = false, .volume = {.seed = 1}});
  const InodeNumber file = disk.create("log");
  for (int round = 0; round < 20; ++round) {
    commit_in_each_satellite(disk, file);
  }
  ASSERT_EQ(disk->journal()->stats().satellite_commits, 20 * kMaxSatellites);

  const TimePoint crashed = disk.clock.now();
  disk.mount();
  const double seconds = to_seconds(disk.clock.now() - crashed);
  fmt::print("{} GiB: {:.2f} s\n", bytes / kGiB, seconds);
  EXPECT_LT(seconds, 3);
  EXPECT_EQ(disk.read(file), std::string(20 * kMaxSatellites * kBlockBytes, 's'));
}

TEST(SatelliteVolume, IsWhatAnUpgradeMakesOfAnOlderOne) {
  TestVolume disk({.device_bytes = 512 * kMiB,
                   .model = "x300+scaled",
                   .format = {.satellites = false, .seed = 1}});
  const InodeNumber file = disk.create("log");
  disk->close();
  ASSERT_TRUE(lacks_satellites(disk.device(), disk.clock));
  upgrade_volume(disk.device(), disk.clock);
  EXPECT_TRUE(needed_upgrades(disk.device(), disk.clock).empty());
  disk.mount();
  expect_no_segment_over_a_satellite(disk);
  commit_in_each_satellite(disk, file);
  EXPECT_EQ(disk->journal()->stats().satellite_commits, 2U);
  disk.mount();
  EXPECT_EQ(disk.read(file), std::string(2 * kBlockBytes, 's'));
}

TEST(SatelliteVolume, AnUpgradeMovesFilesOutOfTheWayAndSurvivesPowerCuts) {
  // At this size the satellites do not fall in the gaps round the far superblocks.
  TestVolume disk({.device_bytes = 22 * kMiB, .model = "atlas10k"});
  Random random(1);
  const InodeNumber file = disk.create("file");
  // It is refused while the files need the space.
  std::string text;
  while (disk->space().available_blocks >= 16) {
    const std::string more = random_text(random, 4 * kBlockBytes);
    disk.write(file, text.size(), more);
    text += more;
    disk.catch_up();
  }
  disk->close();
  EXPECT_EQ(error_from([&] { add_satellites(disk.device(), disk.clock); }), ENOSPC);
  disk.mount();
  EXPECT_TRUE(satellites_of(disk).empty());
  text.resize(text.size() - kMiB);
  disk->inodes().change(file, {.size = text.size()});
  disk->close();

  const auto on_drive = [&](BlockDevice& medium, const std::function<void(BlockDevice&)>& work) {
    SimDevice drive(load_model("atlas10k"), medium, disk.clock);
    work(drive);
  };
  const auto finish_and_check = [&](BlockDevice& drive) {
    ASSERT_EQ(check_volume(drive, disk.clock, kSatelliteCheck).text(), "");
    add_satellites(drive, disk.clock);
    ASSERT_EQ(check_volume(drive, disk.clock, kSatelliteCheck).text(), "");
    Volume volume(drive, disk.clock, disk.setup.volume);
    ASSERT_EQ(volume.journal()->stats().satellites, 2U);
    std::string found(text.size(), '\0');
    volume.files().read(file, 0, std::as_writable_bytes(std::span(found)));
    ASSERT_TRUE(found == text);
  };
  FallibleDrive medium(disk.memory);
  uint64_t cuts = 0;
  medium.observe_writes([&](const IoRequest& write) {
    if (std::ranges::count(kSuperblockSectors, write.start) > 0 ||
        random.chance(is_full_run() ? 1 : 0.08)) {
      ++cuts;
      on_drive(*medium.after_power_cut(random), finish_and_check);
    }
  });
  on_drive(medium, [&](BlockDevice& drive) { add_satellites(drive, disk.clock); });
  EXPECT_GT(cuts, 3U);
}

}  // namespace
}  // namespace tracklfs::test
