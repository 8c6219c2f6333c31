// What an administrator asks for: defragmenting, trimming and aligning.
#include "cleaner/workloads.hpp"
#include "maintenance/align.hpp"
#include "maintenance/defragment.hpp"
#include "maintenance/trim.hpp"

namespace tracklfs::test {
namespace {

Duration time_to_scan(TestVolume& disk, const StampedFile& file) {
  disk.remount();
  const TimePoint began = disk.clock.now();
  for (uint64_t offset = 0; offset < file.blocks() * kBlockBytes; offset += 128 * kKiB) {
    disk.read(file.inode(), offset, 128 * kKiB);
  }
  return disk.clock.now() - began;
}

TEST(Defragment, RestoresStreamingSpeedAndThenFindsNothingToDo) {
  TestVolume disk({.device_bytes = 96 * kMiB,
                   .model = "atlas10k2",
                   .volume = {.cache_bytes = 16 * kMiB, .seed = 1}});
  StampedFile file(disk, "database", 6000);
  const Duration fresh = time_to_scan(disk, file);
  file.overwrite_at_random(1);
  ASSERT_GT(time_to_scan(disk, file), 2 * fresh);

  const DefragmentResult result = defragment(*disk.volume, disk.housekeeper->cleaner(), kRootInode);
  EXPECT_EQ(result.files, 1U);
  EXPECT_LT(time_to_scan(disk, file), fresh * 5 / 4);
  EXPECT_TRUE(file.is_all_right());
  EXPECT_EQ(defragment(*disk.volume, disk.housekeeper->cleaner(), file.inode()).moved_bytes, 0U);
}

TEST(Defragment, TakesALargeFileAStretchAtATimeThoughItsIndexIsNotCached) {
  TestVolume disk({.format = {.segment_bytes = 512 * kKiB, .seed = 1}});
  const StampedFile file(disk, "large", 3000);
  disk.remount();
  uint64_t last_done = 0;
  defragment(*disk.volume, disk.housekeeper->cleaner(), file.inode(), [&](uint64_t done, uint64_t) {
    EXPECT_LE(done - std::exchange(last_done, done), 2 * kMiB);
    return true;
  });
  EXPECT_GT(last_done, 9 * kMiB);
}

TEST(Trim, DiscardsDeletedDataAndNothingThatACrashWouldNeed) {
  TestVolume disk;
  StampedFile kept(disk, "kept", 1000);
  const StampedFile deleted(disk, "deleted", 4000);
  kept.overwrite_at_random(1);
  disk->syncer().sync_all();
  disk->names().unlink(kRootInode, "deleted");
  const uint64_t trimmed = trim_free_segments(*disk.volume, disk.housekeeper->cleaner(),
                                              disk.device().info().whole(), 0);
  EXPECT_EQ(trimmed, disk->space().available_blocks * kBlockBytes);
  EXPECT_GT(trimmed, 17 * kMiB);
  disk.mount();
  EXPECT_TRUE(kept.is_all_right());
}

TEST(Trim, GivesTheSegmentsBack) {
  TestVolume disk;
  trim_free_segments(*disk.volume, disk.housekeeper->cleaner(), disk.device().info().whole(), 0);
  StampedFile file(disk, "full", disk->space().available_blocks);
  EXPECT_TRUE(file.is_all_right());
}

void expect_aligning_to_work(const std::string& model) {
  // An open pair of segments would keep up to four more tracks from being cut.
  TestVolume disk({.device_bytes = 256 * kMiB,
                   .model = model,
                   .probe = false,
                   .format = {.seed = 1, .twins = false}});
  StampedFile file(disk, "before", 2000);
  disk.housekeeper->rest();
  ASSERT_EQ(disk.totals().aligned_sectors, 0U);
  const AlignResult result = align_segments(*disk.volume, disk.housekeeper->cleaner());
  EXPECT_TRUE(result.complete);
  EXPECT_GT(result.aligned_bytes, 230 * kMiB);

  file.overwrite_at_random(1);
  disk->syncer().sync_all();
  disk.mount();
  EXPECT_TRUE(file.is_all_right());
  SimDevice truth(load_model(model + "+translates=yes"), disk.memory, disk.clock);
  for (const SegmentEntry& segment : disk.segments()) {
    if (segment.is_aligned()) {
      ASSERT_EQ(truth.track_at(segment.extent().start), segment.extent());
    }
  }
}

TEST(Align, CutsFreeSegmentsAnewByTranslation) {
  expect_aligning_to_work("atlas10k2");
}

TEST(Align, CutsFreeSegmentsAnewByTiming) {
  expect_aligning_to_work("atlas10k2+blind");
}

TEST(Align, FitsTracksMuchShorterOrLongerThanTheFixedSegments) {
  expect_aligning_to_work("atlas10k+scaled");
  expect_aligning_to_work("x300+blind+jitter");
}

TEST(Align, KeepsToItsBudgetAndCarriesOnAfterACrash) {
  TestVolume disk({.device_bytes = 4 * kGiB, .model = "atlas10k+blind", .probe = false});
  const AlignResult first = align_segments(*disk.volume, disk.housekeeper->cleaner(),
                                           {.budget = std::chrono::seconds(15)});
  EXPECT_FALSE(first.complete);
  EXPECT_GT(first.aligned_bytes, 0U);
  disk.mount();
  EXPECT_EQ(disk.totals().aligned_sectors * kSectorBytes, first.aligned_bytes);

  EXPECT_TRUE(align_segments(*disk.volume, disk.housekeeper->cleaner()).complete);
  EXPECT_GT(ratio(disk.totals().aligned_sectors.value(), disk.totals().segment_sectors.value()),
            0.99);
}

TEST(Align, IsAlmostAsQuickAsProbingBeforehand) {
  TestVolume disk({.device_bytes = 32 * kGiB, .model = "x300+blind+jitter", .probe = false});
  const Duration probing =
      probe_device(*disk.drive, disk.clock, {.budget = Duration::max()}).elapsed;
  const TimePoint began = disk.clock.now();
  EXPECT_GT(align_segments(*disk.volume, disk.housekeeper->cleaner()).aligned_bytes, 31 * kGiB);
  EXPECT_LT(to_seconds(disk.clock.now() - began), 1.5 * to_seconds(probing));
}

TEST(Align, FindsThatFlashHasNoTracks) {
  TestVolume disk({.model = "flash"});
  const AlignResult result = align_segments(*disk.volume, disk.housekeeper->cleaner());
  EXPECT_FALSE(result.rotating);
  EXPECT_EQ(result.aligned_bytes, 0U);
}

TEST(Chores, AreRefusedOnAReadOnlyVolume) {
  TestVolume disk;
  disk->set_read_only(true);
  Cleaner& cleaner = disk.housekeeper->cleaner();
  EXPECT_EQ(error_from([&] { cleaner.clean(1); }), EROFS);
  EXPECT_EQ(error_from([&] { defragment(*disk.volume, cleaner, kRootInode); }), EROFS);
  EXPECT_EQ(error_from([&] { trim_free_segments(*disk.volume, cleaner, {{0}, 9999}, 0); }), EROFS);
  EXPECT_EQ(error_from([&] { align_segments(*disk.volume, cleaner); }), EROFS);
}

}  // namespace
}  // namespace tracklfs::test
