#include <gtest/gtest.h>

#include "cleaner/workloads.hpp"
#include "maintenance/read_tracker.hpp"

namespace tracklfs::test {
namespace {

ReadObject object_number(uint64_t number) {
  return {InodeNumber{5}, 1, {number * ReadObject::kBlocks}};
}

TEST(ReadTracker, StaysWithinItsPlacesAndIsNotUnsettledByChance) {
  ReadTracker tracker(100);
  Random random(1);
  const auto read_steadily = [&] {
    for (int count = 0; count < 20'000; ++count) {
      tracker.note_read(object_number(random.below(random.chance(0.87) ? 100 : 1000)), false);
    }
  };
  read_steadily();
  const uint64_t cooled = tracker.cooled();
  read_steadily();
  EXPECT_LE(tracker.cooled(), cooled + 2);
  const std::vector<ReadObject> hot = tracker.take_promotions(SIZE_MAX);
  EXPECT_EQ(hot.size(), 100U);
  EXPECT_GE(std::ranges::count_if(hot, [](const auto& each) { return each < object_number(100); }),
            98);
}

TEST(ReadTracker, CountsThePiecesOfOneReadOnce) {
  ReadTracker tracker(100);
  for (int count = 0; count < 8; ++count) {
    EXPECT_FALSE(tracker.note_read(object_number(1), false));
  }
}

TEST(ReadTracker, PromotesNothingWhileHotObjectsAreWrittenOrScanned) {
  for (const auto disturb : {&ReadTracker::note_write, &ReadTracker::note_scan}) {
    ReadTracker tracker(100);
    const auto read_all = [&](uint64_t times) {
      bool announced = false;
      for (uint64_t count = 0; count < times * 50; ++count) {
        announced |= tracker.note_read(object_number(count % 50), false);
      }
      return announced;
    };
    EXPECT_TRUE(read_all(4));
    (tracker.*disturb)(object_number(50), object_number(1000).first);
    (tracker.*disturb)({InodeNumber{4}, 1, {0}}, object_number(1000).first);
    EXPECT_TRUE(tracker.has_promotions());

    (tracker.*disturb)(object_number(0), object_number(25).first);
    EXPECT_FALSE(tracker.has_promotions());
    EXPECT_FALSE(tracker.is_hot(object_number(40)));
    EXPECT_TRUE(read_all(5));
    EXPECT_EQ(tracker.take_promotions(SIZE_MAX).size(), 50U);
  }
}

class TheFastBand : public testing::Test {
 protected:
  static constexpr uint64_t kObjects = 1400;  // 44 of the 64 MiB

  TheFastBand() { disk.remount(); }

  bool is_in_band(uint64_t block) {
    const Extent area = disk.parts().super.shape().segment_area;
    return file.place_of(block) < area.start + area.sectors / 10;
  }

  // The objects whose numbers end in `digit` are a set.
  double share_in_band(uint64_t digit) {
    uint64_t inside = 0;
    for (uint64_t object = digit; object < kObjects; object += 10) {
      inside += is_in_band(object * ReadObject::kBlocks + 3) ? 1 : 0;
    }
    return ratio(inside, kObjects / 10);
  }

  void read_set(uint64_t digit, int times) {
    for (int time = 0; time < times; ++time) {
      for (uint64_t object = digit; object < kObjects; object += 10) {
        ASSERT_TRUE(file.is_right(object * ReadObject::kBlocks));
      }
    }
  }

  void read_and_rest(uint64_t digit, int rounds) {
    for (int round = 0; round < rounds; ++round) {
      read_set(digit, 4);
      disk.housekeeper->rest();
    }
  }

  TestVolume disk{{.device_bytes = 64 * kMiB,
                   .volume = {.cache_bytes = 2 * kMiB, .seed = 1},
                   .cleaner = {.fast_band = true}}};
  StampedFile file{disk, "data", kObjects* ReadObject::kBlocks};
};

TEST_F(TheFastBand, TakesNeitherBulkDataNorWhatIsScanned) {
  for (int scan = 0; scan < 4; ++scan) {
    ASSERT_TRUE(file.is_all_right());
    disk.housekeeper->rest();
  }
  EXPECT_LE(share_in_band(7), 0.01);
  EXPECT_LE(disk.cost().migrated_bytes, 256 * kKiB);  // the start, before a scan is recognised
}

TEST_F(TheFastBand, TakesHotDataThatASnapshotSharesWithoutCopyingIt) {
  disk->inodes().set_atime_mode(AtimeMode::kNever, false);  // a new one would copy the inode
  disk->snapshots().create({"before"});
  const uint64_t available = disk->space().available_blocks;
  read_and_rest(0, 3);
  EXPECT_GE(share_in_band(0), 0.9);
  EXPECT_EQ(disk->space().available_blocks, available);
  const uint64_t migrated = disk.cost().migrated_bytes;
  read_and_rest(0, 2);
  EXPECT_EQ(disk.cost().migrated_bytes, migrated);
  disk.mount();
  EXPECT_TRUE(file.is_all_right());
}

TEST_F(TheFastBand, GathersHotDataOnlyWhenIdleAndThenComesToRest) {
  read_set(0, 4);
  disk.catch_up();
  EXPECT_EQ(disk.cost().migrated_bytes, 0U);
  disk.housekeeper->rest();
  EXPECT_GT(share_in_band(0), 0.95);
  EXPECT_GE(disk.cost().migrated_bytes, 4 * kMiB);
  EXPECT_GE(disk.cost().cleaner_written_bytes, disk.cost().migrated_bytes);

  read_and_rest(0, 1);
  const uint64_t written = write_cost_of(disk.cost()).device_written_bytes;
  read_and_rest(0, 3);
  EXPECT_EQ(write_cost_of(disk.cost()).device_written_bytes, written);
}

TEST_F(TheFastBand, FollowsAChangeOfWorkload) {
  for (const uint64_t digit : {0, 4, 7}) {
    read_and_rest(digit, 16);
    EXPECT_GT(share_in_band(digit), 0.9) << digit;
  }
  EXPECT_LT(share_in_band(0), 0.1);
  EXPECT_TRUE(file.is_all_right());
}

TEST_F(TheFastBand, TakesBackHotDataThatWasOverwritten) {
  read_and_rest(0, 1);
  for (uint64_t block = 80; block < 88; ++block) {
    file.overwrite(block);
  }
  for (uint64_t block = 0; block < 6000; block += 10) {
    file.overwrite(block + 8 - block % 8 + 1);  // pushes them out of the cache
  }
  disk->checkpoint(CheckpointReason::kRequest);
  ASSERT_FALSE(is_in_band(80));
  read_and_rest(0, 2);
  EXPECT_TRUE(is_in_band(80));
}

TEST_F(TheFastBand, LeavesHotDataThatIsAlsoWritten) {
  for (int round = 0; round < 4; ++round) {
    read_set(0, 4);
    for (uint64_t object = 0; object < kObjects; object += 30) {
      file.overwrite(object * ReadObject::kBlocks + 1);
    }
    disk.housekeeper->rest();
  }
  EXPECT_EQ(disk.cost().migrated_bytes, 0U);
}

TEST_F(TheFastBand, LeavesHotDataThatIsAlsoScanned) {
  read_set(0, 4);
  ASSERT_TRUE(file.is_all_right());
  disk.housekeeper->rest();
  EXPECT_EQ(disk.cost().migrated_bytes, 0U);
}

TEST_F(TheFastBand, LosesNothingInACrashAmidItsMoves) {
  for (int steps = 1; steps < 8; steps += 2) {
    read_set(steps, 4);
    disk.clock.sleep_for(std::chrono::seconds(3));
    for (int step = 0; step < steps; ++step) {
      disk.housekeeper->step();
    }
    disk.mount();
  }
  EXPECT_TRUE(file.is_all_right());
}

TEST_F(TheFastBand, GivesItsSpaceToFilesWhenTheRestIsFull) {
  StampedFile rest(disk, "rest", disk->space().available_blocks);
  read_and_rest(0, 2);
  EXPECT_TRUE(rest.is_all_right());
  EXPECT_TRUE(file.is_all_right());
}

}  // namespace
}  // namespace tracklfs::test
