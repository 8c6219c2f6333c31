#include <gtest/gtest.h>

#include "cleaner/workloads.hpp"
#include "maintenance/scatter_ledger.hpp"

namespace tracklfs::test {
namespace {

constexpr uint64_t kTableBlocks = 1536;
constexpr uint64_t kTableBytes = kTableBlocks * kBlockBytes;

class AutoDefragment : public testing::Test {
 protected:
  AutoDefragment() {
    // Written back a few at a time, the blocks end in no order at all.
    Random random(1);
    for (uint64_t count = 0; count < 2 * kTableBlocks; ++count) {
      table.overwrite(random.below(kTableBlocks));
      disk->relocator().place_data(table.inode());
    }
    disk.remount();
  }

  Duration scan() {
    disk.parts().reader.forget(disk.device().info().whole());
    const TimePoint began = disk.clock.now();
    for (uint64_t offset = 0; offset < kTableBytes; offset += 128 * kKiB) {
      disk.read(table.inode(), offset, 128 * kKiB);
    }
    return disk.clock.now() - began;
  }
  void scan_often() {
    for (int count = 0; count < 3; ++count) {
      scan();
    }
  }

  uint64_t moved_while_idle() {
    const uint64_t before = disk.cost().cleaner_written_bytes;
    disk.housekeeper->rest();
    return disk.cost().cleaner_written_bytes - before;
  }
  void step_until_it_moves() {
    const uint64_t before = disk.cost().cleaner_written_bytes;
    while (disk.cost().cleaner_written_bytes == before) {
      if (!disk.housekeeper->step()) {
        disk.clock.sleep_until(disk.housekeeper->next_due().value());
      }
    }
  }

  TestVolume disk{{.device_bytes = 96 * kMiB,
                   .model = "atlas10k2",
                   .volume = {.cache_bytes = 8 * kMiB, .atime = AtimeMode::kNever, .seed = 1}}};
  StampedFile table{disk, "table", kTableBlocks};
};

TEST_F(AutoDefragment, RewritesAFileThatIsScannedAgainAndComesToRest) {
  const Duration scattered = scan();
  EXPECT_FALSE(disk.housekeeper->next_due());
  scan_often();
  EXPECT_FALSE(disk.housekeeper->step());  // not idle yet
  const uint64_t moved = moved_while_idle();
  EXPECT_GT(moved, kTableBytes * 3 / 4);
  EXPECT_LT(moved, kTableBytes * 9 / 8);

  disk.mount();
  EXPECT_LT(scan(), scattered / 2);
  scan_often();
  EXPECT_FALSE(disk.housekeeper->next_due());
  EXPECT_TRUE(table.is_all_right());
}

TEST_F(AutoDefragment, CanBeSwitchedOff) {
  disk.setup.cleaner.auto_defragment = false;
  disk.remount();
  scan_often();
  EXPECT_FALSE(disk.housekeeper->next_due());
}

TEST_F(AutoDefragment, LeavesWhatASnapshotHoldsEvenIfThatComesHalfWay) {
  scan_often();
  step_until_it_moves();
  disk->snapshots().create({.name = "kept"});
  EXPECT_EQ(moved_while_idle(), 0U);
  scan_often();
  EXPECT_EQ(moved_while_idle(), 0U);
}

TEST_F(AutoDefragment, LeavesWhatLiesInTheFastBand) {
  disk.setup.cleaner.fast_band = true;
  disk.remount();
  const Extent band = outer_tenth(disk->shape().segment_area);
  std::map<uint64_t, Sector> in_band;
  for (uint64_t index = 0; index < kTableBlocks; ++index) {
    if (const Sector place = table.place_of(index); band.contains(place)) {
      in_band[index] = place;
    }
  }
  ASSERT_FALSE(in_band.empty());
  scan_often();
  moved_while_idle();
  for (const auto& [index, place] : in_band) {
    ASSERT_TRUE(band.contains(table.place_of(index))) << index;
  }
}

TEST_F(AutoDefragment, LeavesTheRoomOfAFullVolumeAlone) {
  const InodeNumber filler = disk.create("filler");
  const std::string zeros(kMiB, '\0');
  for (uint64_t offset = 0; disk->space().available_blocks > 512; offset += kMiB) {
    disk.write(filler, offset, zeros);
  }
  disk.housekeeper->rest();
  scan_often();
  ASSERT_TRUE(disk.housekeeper->next_due());
  EXPECT_LT(moved_while_idle(), kTableBytes / 2);
  EXPECT_FALSE(disk->segments().updated_space().wants_cleaning());
}

TEST_F(AutoDefragment, SurvivesACrashAndADeletionHalfWay) {
  scan_often();
  step_until_it_moves();
  disk.mount();
  EXPECT_TRUE(table.is_all_right());
  scan_often();
  step_until_it_moves();
  disk->names().unlink(kRootInode, "table");
  EXPECT_EQ(moved_while_idle(), 0U);
  EXPECT_TRUE(disk->is_writable());
}

TEST(ScatterLedgerTest, ARegionIsDueOnceItsScansHaveLostWhatRewritingCosts) {
  ScatterLedger ledger;
  const ScatteredStretch slight{{{5}, 1}, {{0}, {1000}}, 1000 * kSectorsPerBlock / 4};
  for (int scan = 1; scan < 12; ++scan) {
    ASSERT_FALSE(ledger.note(slight));
  }
  EXPECT_TRUE(ledger.note(slight));
  EXPECT_EQ(ledger.take_due().value().range.end, BlockIndex{1000});
  EXPECT_FALSE(ledger.note(slight));
  EXPECT_FALSE(ledger.note({{{6}, 1}, {{0}, {1000}}, UINT32_MAX}));  // scanned only once
}

}  // namespace
}  // namespace tracklfs::test
