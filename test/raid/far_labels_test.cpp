// The labels and stripe maps at the members' ends.
#include "maintenance/far_labels.hpp"

#include "raid/mirror_rig.hpp"

namespace tracklfs::test {
namespace {

class FarLabels : public MirrorRig {
 protected:
  static void zero_start(TestDrive& drive, uint64_t bytes) {
    drive.memory.poke(0, std::vector<std::byte>(bytes));
  }

  // With chunks of 128 KiB, which leave `spare_bytes` behind them.
  void create_version_1(uint64_t spare_bytes) {
    drives = {blank("drive0", 16 * kMiB + spare_bytes), blank("drive1", 16 * kMiB + spare_bytes),
              blank("drive2", 16 * kMiB + spare_bytes)};
    array = create_array(plan_array(
        {{drives[0]}, {drives[1]}, {drives[2]}},
        {.mirrored_bytes = kMirroredBytes, .fixed_chunk_bytes = 128 * kKiB, .label_version = 1}));
    fill(stripes(4));
  }
};

TEST_F(FarLabels, ZeroingTheStartOfEveryMemberLosesNothingAndAMountMendsIt) {
  for (const uint64_t bytes : {256 * kKiB, 4 * kMiB}) {
    for (const bool mirror : {false, true}) {
      volume.reset();
      mirror ? create_mirror(2) : create(3);
      format_volume(*array, clock, {.seed = 1});
      mount(drives);
      put_file("file", 200'000);
      for (const auto& drive : drives) {
        zero_start(*drive, bytes);
      }
      EXPECT_TRUE(is_whole_on(drives));
      mount(drives);
      EXPECT_FALSE(array->degraded());
      for (const auto& drive : drives) {
        drive->memory.poke(drive->info().size_bytes - 256 * kKiB,
                           std::vector<std::byte>(256 * kKiB));
      }
      EXPECT_TRUE(is_whole_on(drives));
    }
  }
}

TEST_F(FarLabels, TheyKnowThatAMemberIsStale) {
  create(3);
  fill(stripes(2));
  drives[1]->dead = true;
  fill(stripes(2), 1);
  drives[1]->dead = false;
  for (const auto& drive : drives) {
    zero_start(*drive, kMiB);
  }
  EXPECT_HOLDS(refusal_of([&] { assembled(drives); }), "drive1: is stale");
}

TEST_F(FarLabels, ADriveWhoseStartHoldsSomethingElseIsLeftAlone) {
  create_mirror(2);
  fill(stripes(2));
  zero_start(*drives[1], kMiB);
  drives[1]->memory.poke(1024, text_bytes("another file system"));
  const uint64_t written = drives[1]->written_bytes;
  EXPECT_FALSE(has_label(*drives[1]));
  EXPECT_HOLDS(refusal_of([&] { assembled(drives); }), "fsck.lfs -y");
  EXPECT_TRUE(assembled(drives, true)->degraded());
  EXPECT_EQ(drives[1]->written_bytes, written);
  restore_labels(*drives[1]);
  EXPECT_TRUE(is_redundant(stripes(2)));
}

TEST_F(FarLabels, ALastPartitionsLabelIsNotTheWholeDrives) {
  create_mirror(2);
  std::vector<std::byte> end(kMiB);
  drives[0]->memory.peek(kMemberBytes - kMiB, end);
  const auto whole = blank("whole", kMemberBytes + kMiB);
  whole->memory.poke(kMemberBytes, end);
  EXPECT_FALSE(has_label(*whole));
  EXPECT_FALSE(has_only_far_labels(*whole));
}

TEST_F(FarLabels, ErasingTakesThemToo) {
  create_mirror(2);
  erase_labels(*drives[0]);
  EXPECT_FALSE(has_label(*drives[0]));
  EXPECT_FALSE(has_only_far_labels(*drives[0]));
}

TEST_F(FarLabels, AVersion1ArrayGainsThemOnlyByAnUpgradeThatACutCannotSpoil) {
  create_version_1(64 * kKiB);
  EXPECT_EQ(read_label(*drives[0])->array.version, 1U);
  EXPECT_LT(drives[0]->memory.stored_extents().back().end(), sector_at(16 * kMiB));
  std::vector<TestDrives> states;
  for (const auto& drive : drives) {
    drive->before_write = [&](const IoRequest&) { states.push_back(copies_of(drives)); };
  }
  ASSERT_TRUE(lacks_far_labels(*array, clock));
  add_far_labels(*array, clock, {});
  EXPECT_FALSE(lacks_far_labels(*array, clock));
  for (const TestDrives& state : states) {
    array = assembled(state);
    if (lacks_far_labels(*array, clock)) {
      add_far_labels(*array, clock, {});
    }
    fill(stripes(1), 1);
    for (const auto& drive : state) {
      zero_start(*drive, 256 * kKiB);
    }
    EXPECT_TRUE(holds(*assembled(state), stripes(1), 1));
  }
}

TEST_F(FarLabels, AVersion1ArrayWithoutRoomNeedsNoUpgrade) {
  create_version_1(0);
  EXPECT_FALSE(lacks_far_labels(*array, clock));
}

}  // namespace
}  // namespace tracklfs::test
