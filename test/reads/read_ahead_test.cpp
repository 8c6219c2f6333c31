#include <gtest/gtest.h>

#include <thread>

#include "cleaner/workloads.hpp"

namespace tracklfs::test {
namespace {

constexpr uint64_t kScannedBlocks = 4096;
constexpr uint64_t kScannedBytes = kScannedBlocks * kBlockBytes;
constexpr uint64_t kTrackBytes = 528 * kSectorBytes;

class Reading : public testing::Test {
 protected:
  void start_cold() {
    disk.remount();
    disk.drive->reset_counters();
  }

  // Of the tracks that `bytes` fill.
  double requests_a_track(uint64_t bytes) const {
    return ratio(disk.drive->counters().reads, ratio(bytes, kTrackBytes));
  }

  TestVolume disk{{.device_bytes = 320 * kMiB,
                   .model = "atlas10k2",
                   .volume = {.cache_bytes = 32 * kMiB, .seed = 1}}};
};

TEST_F(Reading, AScanTakesEachTrackOnceAndLosesNoRevolutions) {
  StampedFile file(disk, "scanned", kScannedBlocks);
  start_cold();
  const TimePoint began = disk.clock.now();
  EXPECT_TRUE(file.is_all_right());
  const DriveCounters counters = disk.drive->counters();
  EXPECT_LT(counters.read_bytes, kScannedBytes * 9 / 8);
  EXPECT_LT(counters.reads, kScannedBytes / kTrackBytes + 48);  // the first blocks come one by one
  const double revolutions = to_milliseconds(disk.clock.now() - began) / 6;
  EXPECT_LT(revolutions, 1.25 * ratio(kScannedBytes, kTrackBytes));
}

TEST_F(Reading, AScanSurvivesTheKernelsDisorder) {
  const StampedFile file(disk, "scanned", kScannedBlocks);
  start_cold();
  constexpr uint64_t kPiece = 128 * kKiB;
  for (uint64_t piece = 0; piece < kScannedBytes / kPiece; ++piece) {
    disk.read(file.inode(), (piece < 2 ? piece : piece ^ 1) * kPiece, kPiece);
  }
  EXPECT_LT(requests_a_track(kScannedBytes), 1.2);
  EXPECT_LT(disk.drive->counters().read_bytes, kScannedBytes * 9 / 8);
}

TEST_F(Reading, AnyNumberOfScansAtOnceFetchNothingTwice) {
  constexpr uint64_t kFileBytes = 3 * kMiB;
  std::vector<InodeNumber> files;
  for (const size_t scans : {2, 7, 24, 60}) {
    while (files.size() < scans) {
      files.push_back(disk.create(std::to_string(files.size())));
      disk.write(files.back(), 0, std::string(kFileBytes, '\0'));
      disk.catch_up();
    }
    for (const uint64_t piece : {32 * kKiB, 512 * kKiB}) {
      start_cold();
      for (uint64_t offset = 0; offset < kFileBytes; offset += piece) {
        for (const InodeNumber file : files) {
          disk.read(file, offset, piece);
        }
      }
      EXPECT_LT(ratio(disk.drive->counters().read_bytes, scans * kFileBytes), 1.2)
          << scans << " scans, in pieces of " << piece;
    }
  }
}

TEST_F(Reading, TwoScansTakeLongTurns) {
  StampedFile one(disk, "one", kScannedBlocks);
  StampedFile other(disk, "other", kScannedBlocks);
  start_cold();
  const TimePoint began = disk.clock.now();
  constexpr uint64_t kKernelsFirstRead = 32;
  disk.read(one.inode(), 0, kKernelsFirstRead * kBlockBytes);
  disk.read(other.inode(), 0, kKernelsFirstRead * kBlockBytes);
  for (uint64_t index = kKernelsFirstRead; index < kScannedBlocks; ++index) {
    ASSERT_TRUE(one.is_right(index) && other.is_right(index));
  }
  const double revolutions = to_milliseconds(disk.clock.now() - began) / 6;
  EXPECT_LT(revolutions, 1.25 * ratio(2 * kScannedBytes, kTrackBytes));
}

TEST_F(Reading, AScanWhoseReadAheadIsPushedOutStillReadsInTracks) {
  StampedFile file(disk, "scanned", kScannedBlocks);
  start_cold();
  for (uint64_t index = 0; index < kScannedBlocks; ++index) {
    ASSERT_TRUE(file.is_right(index));
    if (index % 256 == 255) {
      disk.parts().reader.forget(disk.device().info().whole());
    }
  }
  EXPECT_LT(requests_a_track(kScannedBytes), 3);
}

TEST_F(Reading, AScanOfAScatteredFileFetchesNothingTwice) {
  StampedFile file(disk, "scattered", kScannedBlocks);
  for (uint64_t index = 0; index < kScannedBlocks; index += 2) {
    file.overwrite(index);
  }
  start_cold();
  for (uint64_t index = 0; index < kScannedBlocks; ++index) {
    ASSERT_TRUE(file.is_right(index));
  }
  EXPECT_LT(disk.drive->counters().reads, kScannedBlocks + 48);
}

TEST_F(Reading, StraysAreFetchedTogetherInLittleMemory) {
  StampedFile file(disk, "table", 2 * kScannedBlocks);
  const auto time_to_scan = [&] {
    start_cold();
    const TimePoint began = disk.clock.now();
    EXPECT_TRUE(file.is_all_right());
    EXPECT_LE(disk.parts().reader.window_bytes(), disk->limits().read_ahead_bytes);
    return disk.clock.now() - began;
  };
  const Duration fresh = time_to_scan();
  file.overwrite_at_random(0.1);
  EXPECT_LT(time_to_scan(), fresh * 7 / 5);
  EXPECT_LT(requests_a_track(2 * kScannedBytes), 2);
}

TEST_F(Reading, ASweepThatIsOutdatedOrDamagedMisleadsNoRead) {
  StampedFile file(disk, "table", kScannedBlocks);
  for (uint64_t index = 0; index < kScannedBlocks; index += 8) {
    file.overwrite(index);
  }
  start_cold();
  constexpr uint64_t kDamaged = 3000;
  disk.device().write(file.place_of(kDamaged), AlignedBuffer::zeroed(kBlockBytes).bytes());
  for (uint64_t index = 0; index < kScannedBlocks; ++index) {
    if (index == 1000) {
      file.overwrite(2000);
      disk->checkpoint(CheckpointReason::kRequest);
    }
    ASSERT_EQ(error_from([&] { EXPECT_TRUE(file.is_right(index)); }), index == kDamaged ? EIO : 0);
  }
}

TEST_F(Reading, ClustersAreFetchedOnceAmongTheirStrays) {
  disk.setup.volume.compression = parse_compression("lz4");
  disk.remount();
  Random random(1);
  std::string text;
  while (text.size() < kScannedBytes) {
    text += random_text(random, kKiB) + std::string(3 * kKiB, '.');
  }
  const InodeNumber file = disk.create("packed");
  disk.write(file, 0, text);
  disk.remount();
  for (uint64_t count = 0; count < kScannedBlocks / 20; ++count) {
    const uint64_t offset = random.below(kScannedBlocks) * kBlockBytes;
    text.replace(offset, kBlockBytes, random_text(random, kBlockBytes));
    disk.write(file, offset, text.substr(offset, kBlockBytes));
  }
  start_cold();
  for (uint64_t offset = 0; offset < kScannedBytes; offset += 128 * kKiB) {
    ASSERT_TRUE(disk.read(file, offset, 128 * kKiB) == text.substr(offset, 128 * kKiB)) << offset;
  }
  EXPECT_LT(disk.drive->counters().read_bytes, kScannedBytes / 2);
  EXPECT_LT(disk.drive->counters().reads, 64U);
}

TEST(ReadingConcurrently, ThreadsShareOneScanAndItsSweeps) {
  TestVolume disk({.device_bytes = 64 * kMiB, .volume = {.cache_bytes = 8 * kMiB, .seed = 1}});
  StampedFile file(disk, "table", kScannedBlocks);
  file.overwrite_at_random(0.3);
  disk.remount();
  std::atomic<uint64_t> next = 0;
  std::vector<std::jthread> threads;
  while (threads.size() < 4) {
    threads.emplace_back([&] {
      for (uint64_t index = next++; index < 2 * kScannedBlocks; index = next++) {
        ASSERT_TRUE(file.is_right(index % kScannedBlocks)) << index;
      }
    });
  }
}

TEST_F(Reading, HundredsOfScansAmongRandomReadsKeepTheirReadAhead) {
  constexpr uint64_t kScans = 200;
  constexpr uint64_t kPiece = 32 * kKiB;
  const std::string zeros(kMiB, '\0');
  std::vector<InodeNumber> files;
  while (files.size() < kScans) {
    files.push_back(disk.create(std::to_string(files.size())));
    disk.write(files.back(), 0, zeros);
    disk.catch_up();
  }
  const InodeNumber table = disk.create("table");
  disk.write(table, kMiB, "the rest is a hole");
  disk.setup.volume.cache_bytes = 512 * kMiB;
  start_cold();
  for (uint64_t offset = 0; offset < kMiB; offset += kPiece) {
    for (const InodeNumber file : files) {
      disk.read(file, offset, kPiece);
      disk.read(table, 8 * kBlockBytes, 1);
    }
  }
  EXPECT_LT(disk.drive->counters().reads, kScans * 12);  // 32 each without read-ahead
  EXPECT_LT(ratio(disk.drive->counters().read_bytes, kScans * kMiB), 1.2);
}

TEST_F(Reading, ALargeBudgetIsNotFilledWithWhatHasBeenRead) {
  const InodeNumber file = disk.create("large");
  const std::string zeros(kMiB, '\0');
  for (uint64_t offset = 0; offset < 48 * kMiB; offset += kMiB) {
    disk.write(file, offset, zeros);
  }
  disk.setup.volume.cache_bytes = kGiB;
  start_cold();
  for (uint64_t offset = 0; offset < 48 * kMiB; offset += kMiB) {
    disk.read(file, offset, kMiB);
  }
  EXPECT_LE(disk.parts().reader.window_bytes(), 36 * kMiB);
}

TEST_F(Reading, AbandonedWindowsGoButThoseOfASlowScanStay) {
  StampedFile file(disk, "scanned", kScannedBlocks);
  disk.setup.volume.read_only = true;
  const auto pause = [&](int seconds) {
    while (seconds-- > 0) {
      disk.catch_up();
      disk.clock.sleep_for(std::chrono::seconds(1));
    }
  };
  constexpr uint64_t kRead = kScannedBlocks / 4;
  const auto bytes_for_scan = [&](int seconds_a_block) {
    start_cold();
    for (uint64_t index = 0; index < kRead; ++index) {
      EXPECT_TRUE(file.is_right(index));
      pause(index < kRead / 2 ? 0 : seconds_a_block);
    }
    return disk.drive->counters().read_bytes;
  };
  const uint64_t by_fast_scan = bytes_for_scan(0);
  EXPECT_LE(bytes_for_scan(1), by_fast_scan + kTrackBytes);
  EXPECT_GT(disk->files().read_ahead_bytes(), 0U);
  pause(46);
  EXPECT_EQ(disk->files().read_ahead_bytes(), 0U);
  EXPECT_TRUE(file.is_right(kRead));
}

TEST_F(Reading, RandomReadsFetchOnlyWhatTheyAskFor) {
  const StampedFile file(disk, "table", kScannedBlocks);
  start_cold();
  Random random(1);
  const auto read_at_random = [&] {
    for (int count = 0; count < 200; ++count) {
      disk.read(file.inode(), random.below(kScannedBlocks / 2) * 8 * kKiB, 8 * kKiB);
    }
  };
  read_at_random();  // brings in the index
  disk.drive->reset_counters();
  read_at_random();
  EXPECT_LT(disk.drive->counters().read_bytes, 200 * 9 * kKiB);
}

TEST_F(Reading, FirstBytesOfLargeFilesFetchNoTracks) {
  std::vector<InodeNumber> files;
  while (files.size() < 100) {
    files.push_back(StampedFile(disk, std::to_string(files.size()), 50).inode());
  }
  start_cold();
  for (const InodeNumber file : files) {
    EXPECT_EQ(disk.read(file, 0, 7), "block 0");
  }
  EXPECT_LT(disk.drive->counters().read_bytes, files.size() * kTrackBytes / 8);
}

TEST_F(Reading, AScanSeesWhatIsWrittenAheadOfIt) {
  StampedFile file(disk, "changing", kScannedBlocks);
  start_cold();
  for (uint64_t index = 0; index < kScannedBlocks - 40; ++index) {
    ASSERT_TRUE(file.is_right(index)) << index;
    if (index % 97 == 0) {
      file.overwrite(index + 40);
      disk->checkpoint(CheckpointReason::kRequest);
    }
  }
}

TEST_F(Reading, FilesWrittenTogetherReadBackInWholeTracksAndFreeWholeSegments) {
  const std::array files{disk.create("a"), disk.create("b"), disk.create("c")};
  const std::string piece(64 * kKiB, 'x');
  for (uint64_t offset = 0; offset < kScannedBytes; offset += piece.size()) {
    for (const InodeNumber file : files) {
      disk.write(file, offset, piece);
    }
    disk.catch_up();
  }
  start_cold();
  for (uint64_t offset = 0; offset < kScannedBytes; offset += piece.size()) {
    ASSERT_EQ(disk.read(files[1], offset, piece.size()), piece);
  }
  EXPECT_LT(requests_a_track(kScannedBytes), 1.2);

  const uint64_t empty_before = disk.totals().empty_blocks;
  disk->names().unlink(kRootInode, "b");
  disk.catch_up();
  EXPECT_GT(disk.totals().empty_blocks - empty_before, kScannedBlocks * 95 / 100);
}

TEST_F(Reading, ALogThatFillsHolesSweepsThemInOneDirection) {
  for (int number = 0; number < 24; ++number) {
    const StampedFile file(disk, std::to_string(number), 256);
    disk->syncer().sync_all();
  }
  for (int number = 0; number < 24; number += 2) {
    disk->names().unlink(kRootInode, std::to_string(number));
  }
  disk.catch_up();
  disk.remount();
  StampedFile file(disk, "new", kScannedBlocks);
  disk->checkpoint(CheckpointReason::kRequest);
  uint64_t steps_back = 0;
  for (uint64_t index = 1; index < kScannedBlocks; ++index) {
    steps_back += file.place_of(index) < file.place_of(index - 1) ? 1 : 0;
  }
  EXPECT_LT(file.place_of(0),
            disk.parts().super.shape().segment_area.start + sector_at(8 * kMiB).value);
  EXPECT_LE(steps_back, 1U);
}

}  // namespace
}  // namespace tracklfs::test
