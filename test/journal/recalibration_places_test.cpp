// Measuring again wherever commits can go: a journal device, satellites, and an array's members.
#include <gtest/gtest.h>

#include "lfs/journal_device.hpp"
#include "lfs/test_volume.hpp"
#include "maintenance/rebuild.hpp"
#include "maintenance/recalibrator.hpp"
#include "raid/assembly.hpp"
#include "support/fallible_drive.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

class RecalibrationPlaces : public testing::Test {
 protected:
  std::shared_ptr<BlockDevice> disk(uint64_t bytes, const char* model = "x300+scaled") {
    return std::make_shared<SimDevice>(load_model(model), std::make_unique<MemoryDevice>(bytes),
                                       clock);
  }

  // After an earlier one, this is a crash.
  void mount() {
    housekeeper.reset();
    volume.emplace(*device, clock, VolumeOptions{.cache_bytes = 4 * kMiB, .seed = 1});
    housekeeper.emplace(*volume, CleanerOptions{});
    if (appended == 0) {
      file = volume->names().create(kRootInode, "log", {.mode = S_IFREG | 0644}).inode;
    }
  }

  // Returns the median time of a commit. Each may follow a read that takes the head to `elsewhere`.
  Duration append(size_t count, std::optional<Sector> elsewhere = {}) {
    std::vector<Duration> times(count);
    AlignedBuffer block = AlignedBuffer::zeroed(kBlockBytes);
    for (Duration& time : times) {
      if (elsewhere) {
        volume->arm().read(*elsewhere, block.bytes());
      }
      const TimePoint began = clock.now();
      volume->files().write(file, appended++ * kBlockBytes, block.bytes());
      volume->syncer().sync_file(file);
      time = clock.now() - began;
    }
    std::ranges::sort(times);
    return times[count / 2];
  }

  std::vector<Calibration> calibrate(const Progress& progress = {}) {
    return calibrate_now(*volume, housekeeper->cleaner(), progress);
  }

  void expect_all_after_a_crash() {
    mount();
    EXPECT_EQ(volume->inodes().stat(file).size, appended * kBlockBytes);
  }

  void mount_mirror_without_its_first_member() {
    const std::vector<NewMember> members{{disk(128 * kMiB)}, {disk(128 * kMiB)}};
    format_volume(*create_array(plan_array(
                      members, {.mirrored_bytes = 16 * kMiB, .seed = 1, .level = Level::kMirror})),
                  clock, {.seed = 1});
    device = assemble_array({members[1].drive}, true);
    mount();
  }

  VirtualClock clock;
  FallibleDrive journal_medium{MemoryDevice(32 * kMiB)};
  std::shared_ptr<BlockDevice> device;
  std::optional<Volume> volume;
  std::optional<Housekeeper> housekeeper;
  InodeNumber file;
  uint64_t appended = 0;
};

TEST_F(RecalibrationPlaces, AJournalDeviceIsMeasuredAndItsFailureSparesTheVolume) {
  device = disk(256 * kMiB, "flash");
  format_volume(*device, clock, {.seed = 1});
  add_journal_device(*device,
                     std::make_shared<SimDevice>(load_model("x300"), journal_medium, clock), clock);
  mount();
  append(10);
  EXPECT_TRUE(calibrate().at(0).skipping_pays);
  EXPECT_LT(append(40), 1ms);
  expect_all_after_a_crash();

  journal_medium.choose_fates([](const IoRequest&) { return FallibleDrive::Fate::kFailed; });
  EXPECT_EQ(error_from([&] { calibrate(); }), EIO);
  append(3);
  journal_medium.choose_fates({});
  expect_all_after_a_crash();
}

TEST_F(RecalibrationPlaces, CommitsInSatellitesSurviveItAndGoOn) {
  device = disk(kGiB);
  const Sector far = format_volume(*device, clock, {.seed = 1}).super.satellites().back().end();
  mount();
  append(10, far);
  const uint64_t before = volume->journal()->stats().satellite_commits;
  ASSERT_GT(before, 0U);
  EXPECT_TRUE(calibrate().at(0).skipping_pays);
  append(10, far);
  EXPECT_GT(volume->journal()->stats().satellite_commits, before);
  expect_all_after_a_crash();
}

TEST_F(RecalibrationPlaces, ADegradedArrayMeasuresTheMemberThatItHas) {
  mount_mirror_without_its_first_member();
  append(10);
  EXPECT_TRUE(calibrate().at(1).skipping_pays);
  EXPECT_FALSE(volume->journal()->wants_calibration());
  EXPECT_LT(append(40), 1ms);
  expect_all_after_a_crash();
}

TEST_F(RecalibrationPlaces, ANewMemberIsMeasuredOnceTheVolumeIsIdle) {
  mount_mirror_without_its_first_member();
  ASSERT_TRUE(rebuild_member(*volume, disk(160 * kMiB, "x300+scaled+seed=5"), {}).complete);
  EXPECT_GT(append(20), 4ms);
  housekeeper->rest(clock.now() + 1min);
  EXPECT_FALSE(housekeeper->next_due());
  EXPECT_LT(append(100), 1ms);

  begin_replacement(*as_array(*device), 1, disk(160 * kMiB, "cheetah15k5"),
                    [] { return TrackMap(); });
  ASSERT_TRUE(replace_member(*volume, {}).complete);
  housekeeper->rest(clock.now() + 1min);
  EXPECT_NEAR(to_milliseconds(volume->journal()->calibrations().at(1).revolution), 4, 0.05);
  append(10);
  expect_all_after_a_crash();
}

}  // namespace
}  // namespace tracklfs::test
