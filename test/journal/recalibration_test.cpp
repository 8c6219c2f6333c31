// Measuring the skip model again on an open volume.
#include <gtest/gtest.h>

#include <thread>

#include "lfs/test_volume.hpp"
#include "maintenance/recalibrator.hpp"
#include "maintenance/upgrade.hpp"
#include "sim/disturbed_drive.hpp"
#include "support/fallible_drive.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

// A volume that was made and mounted while another partition was being read.
class Recalibration : public testing::Test {
 protected:
  Recalibration() {
    host.disturb(Disturbance::kRandomReader);
    EXPECT_EQ(format_volume(host, clock, {.seed = 1}).calibration.verdict, Verdict::kTooNoisy);
    mount();
    file = volume->names().create(kRootInode, "log", {.mode = S_IFREG | 0644}).inode;
  }

  // Without a close() before it, this is a crash.
  void mount() {
    housekeeper.reset();
    volume.emplace(host, clock, VolumeOptions{.cache_bytes = 4 * kMiB, .seed = 1});
    housekeeper.emplace(*volume, CleanerOptions{});
  }

  void append() {
    volume->files().write(file, appended * kBlockBytes, block_for(appended));
    volume->syncer().sync_file(file);
    ++appended;
  }

  void expect_all_appended(Volume& recovered) const {
    std::vector<std::byte> found(kBlockBytes);
    for (uint64_t index = 0; index < appended; ++index) {
      ASSERT_EQ(recovered.files().read(file, index * kBlockBytes, found), kBlockBytes);
      ASSERT_TRUE(found == block_for(index)) << index;
    }
  }

  void expect_all_appended_after_a_crash() {
    mount();
    expect_all_appended(*volume);
  }

  static std::vector<std::byte> block_for(uint64_t index) {
    std::vector<std::byte> block(kBlockBytes);
    Random(index).fill(block);
    return block;
  }

  bool skips() const { return volume->journal()->stats().mode == JournalMode::kSkip; }
  std::vector<Calibration> calibrate(const Progress& progress = {}) {
    return calibrate_now(*volume, housekeeper->cleaner(), progress);
  }

  VirtualClock clock;
  FallibleDrive memory{MemoryDevice(256 * kMiB)};
  SimDevice drive{load_model("x300+scaled"), memory, clock};
  DisturbedDrive host{drive, clock};
  std::optional<Volume> volume;
  std::optional<Housekeeper> housekeeper;
  InodeNumber file;
  uint64_t appended = 0;
};

TEST_F(Recalibration, TheVolumeMeasuresByItselfOnceTheDriveIsQuietAndThenRests) {
  append();
  housekeeper->rest(clock.now() + 30s);
  // It may skip already, by a rough model that serves for the time being.
  EXPECT_TRUE(volume->journal()->calibrations().at(0).noisy);
  EXPECT_TRUE(housekeeper->next_due());
  host.calm();
  housekeeper->rest(clock.now() + 30s);
  EXPECT_TRUE(skips());
  EXPECT_FALSE(volume->journal()->calibrations().at(0).noisy);
  EXPECT_FALSE(housekeeper->next_due());
  for (int count = 0; count < 100; ++count) {
    append();
  }
  EXPECT_LT(volume->journal()->stats().latency_p50, 500us);
  expect_all_appended_after_a_crash();
  EXPECT_TRUE(skips());
}

TEST_F(Recalibration, ADriveThatStaysBusyIsLeftAloneUntilThereAreCommits) {
  housekeeper->rest(clock.now() + 24h);
  EXPECT_LT(clock.now(), TimePoint(30min));
  EXPECT_FALSE(housekeeper->next_due());
  host.calm();
  append();
  housekeeper->rest(clock.now() + 1h);
  EXPECT_TRUE(skips());
}

TEST_F(Recalibration, ItWaitsWhileTheVolumeIsInUse) {
  host.calm();
  for (int second = 0; second < 20; ++second) {
    append();
    housekeeper->rest(clock.now() + 1s);
  }
  EXPECT_FALSE(skips());
}

TEST_F(Recalibration, ItGivesWayAsSoonAsTheVolumeIsUsed) {
  host.calm();
  housekeeper->rest(clock.now() + 2500ms);
  uint64_t writes = 0;
  memory.observe_writes([&](const IoRequest&) {
    if (++writes == 50) {
      volume->files().write(file, 0, block_for(0));
    }
  });
  housekeeper->rest(clock.now() + 1s);
  EXPECT_EQ(writes, 50U);
  EXPECT_FALSE(skips());
  housekeeper->rest();
  EXPECT_TRUE(skips());
}

TEST_F(Recalibration, APowerCutLosesNoCommit) {
  host.calm();
  for (int count = 0; count < 20; ++count) {
    append();
  }
  Random random(1);
  uint64_t writes = 0;
  memory.observe_writes([&](const IoRequest&) {
    if (++writes < 12 || writes % 50 == 0) {
      const std::unique_ptr<FallibleDrive> cut = memory.after_power_cut(random);
      VirtualClock later;
      Volume recovered(*cut, later, {.read_only = true});
      expect_all_appended(recovered);
    }
  });
  EXPECT_TRUE(calibrate().at(0).skipping_pays);
  EXPECT_GT(writes, 100U);
}

TEST_F(Recalibration, AFailedTimingWriteStopsTheVolumeLikeAnyOther) {
  host.calm();
  append();
  bool failing = false;
  memory.choose_fates([&](const IoRequest&) {
    return failing ? FallibleDrive::Fate::kFailed : FallibleDrive::Fate::kDone;
  });
  const Progress fail_midway = [&](uint64_t done, uint64_t) {
    failing = done == 30;
    return true;
  };
  EXPECT_EQ(error_from([&] { calibrate(fail_midway); }), EIO);
  EXPECT_TRUE(volume->health().failed());
  failing = false;
  expect_all_appended_after_a_crash();
}

TEST_F(Recalibration, CommitsGoOnAfterAnInterruption) {
  host.calm();
  for (const uint64_t writes : {1, 10, 60, 150}) {
    for (int count = 0; count < 20; ++count) {
      append();
    }
    EXPECT_EQ(
        error_from([&] { calibrate([&](uint64_t done, uint64_t) { return done < writes; }); }),
        EINTR);
    EXPECT_FALSE(volume->health().failed());
    append();
    expect_all_appended_after_a_crash();
  }
}

TEST_F(Recalibration, AnUpgradeThenRecordsTheSpeedsThatMklfsMissed) {
  const auto needs_speeds = [&] {
    return std::ranges::count(needed_upgrades(host, clock), "drive_speeds", &UpgradeStep::name) > 0;
  };
  const Superblock before = volume->superblock();
  EXPECT_FALSE(needs_speeds());
  host.calm();
  append();
  calibrate();
  housekeeper.reset();
  volume->close();
  ASSERT_TRUE(needs_speeds());
  upgrade_volume(host, clock);
  EXPECT_FALSE(needs_speeds());
  expect_all_appended_after_a_crash();
  const Superblock& after = volume->superblock();
  EXPECT_NEAR(to_milliseconds(Duration(after.revolution_nanoseconds.value())), 8.33, 0.02);
  EXPECT_GT(after.streaming_bytes_per_second, before.streaming_bytes_per_second * 5 / 4);

  Superblock torn = before;
  torn.checksum = after.checksum;
  EXPECT_TRUE(is_torn_copy(bytes_of(torn), after));
}

TEST(DriveSpeeds, UnwrittenSectorsDoNotInflateTheStreamingRate) {
  const auto streaming_of = [](const char* model) {
    VirtualClock clock;
    SimDevice drive(load_model(model), std::make_unique<MemoryDevice>(256 * kMiB), clock);
    return format_volume(drive, clock, {.seed = 1}).super.streaming_bytes_per_second.value();
  };
  EXPECT_NEAR(ratio(streaming_of("x300+unwritten"), streaming_of("x300")), 1.15, 0.2);
}

TEST_F(Recalibration, AReadOnlyVolumeIsNotWritten) {
  volume->set_read_only(true);
  drive.reset_counters();
  EXPECT_EQ(error_from([&] { calibrate(); }), EROFS);
  housekeeper->rest(clock.now() + 1min);
  EXPECT_EQ(drive.counters().writes, 0U);
}

TEST_F(Recalibration, AConcurrentFsyncWaitsForTheOwnersRequestAndIsKept) {
  host.calm();
  append();
  std::jthread writer;
  const std::vector<Calibration> measured = calibrate([&](uint64_t done, uint64_t) {
    if (done == 1 && !writer.joinable()) {
      writer = std::jthread([&] { append(); });
      while (!volume->has_waiting_commit()) {
        std::this_thread::yield();
      }
    }
    return true;
  });
  writer.join();
  EXPECT_TRUE(measured.at(0).skipping_pays);
  EXPECT_EQ(appended, 2U);
  expect_all_appended_after_a_crash();
}

}  // namespace
}  // namespace tracklfs::test
