#include "check/repair.hpp"
#include "crash_simulator/simulator.hpp"
#include "lfs/test_volume.hpp"

namespace tracklfs::test {
namespace {

// Appends until ENOSPC, and returns the size that write() has accepted.
uint64_t append_until_full(TestVolume& disk, InodeNumber file, const std::string& piece) {
  uint64_t size = disk->inodes().stat(file).size;
  EXPECT_EQ(error_from([&] {
              for (;;) {
                size += disk.write(file, size, piece);
              }
            }),
            ENOSPC);
  return size;
}

// Each of the two copies of a block is charged twice.
constexpr uint64_t kChargeForMetadata = 4;

// The tables may keep a block: an index node that they have grown, or the list of what to free.
void expect_as_good_as_empty(TestVolume& disk, uint64_t available_when_empty) {
  EXPECT_GE(disk->space().available_blocks + kChargeForMetadata, available_when_empty);
}

void expect_sound_after_crash(TestVolume& disk) {
  disk->syncer().sync_all();
  EXPECT_EQ(check_volume(disk.memory, disk.clock).text(), "");
  disk.mount();
}

TEST(FullVolume, AnEmptyOneOffers85PercentOfTheDevice) {
  for (const auto& [bytes, model] : {std::pair(kGiB, "x300"),
                                     {4 * kGiB, "x300"},
                                     {kGiB, ""},
                                     {4 * kGiB, ""},
                                     {100 * kGiB, ""}}) {
    TestVolume disk({.device_bytes = bytes, .model = model});
    EXPECT_GE(ratio(disk->space().available_blocks * kBlockBytes, bytes), 0.85)
        << bytes << " bytes " << model;
  }
}

TEST(FullVolume, WhatIsCalledAvailableCanBeWritten) {
  TestVolume disk({.device_bytes = kGiB, .volume = {.seed = 1}});
  const uint64_t available = disk->space().available_blocks * kBlockBytes;
  const uint64_t written = append_until_full(disk, disk.create("file"), std::string(kMiB, '\0'));
  EXPECT_GE(written, available);
  EXPECT_LT(written, available + available / 100);
}

TEST(FullVolume, TruncatingAndDeletingGiveTheSameRoomBackAtOnceFiftyTimesOver) {
  TestVolume disk({.device_bytes = kMinVolumeBytes});
  const std::string piece(100'000, 'x');
  const uint64_t empty = disk->space().available_blocks;
  std::optional<uint64_t> capacity;
  for (int round = 0; round < 50; ++round) {
    const InodeNumber file = disk.create("file");
    const uint64_t size = append_until_full(disk, file, piece);
    capacity = capacity.value_or(size);
    // A later inode needs a block of its own.
    ASSERT_GE(size + kChargeForMetadata * kBlockBytes, *capacity) << "round " << round;
    if (round % 3 == 0) {
      disk.remount();
    }
    disk->inodes().change(file, {.size = size / 50 * round + 1});
    // Unless the cleaner has run meanwhile, the list of what to free still takes a block.
    const uint64_t list = kChargeForMetadata * kBlockBytes;
    const uint64_t again = append_until_full(disk, file, piece);
    ASSERT_EQ(again + (disk.totals().deferred_free_entries > 0 ? list : 0), size);
    disk->names().unlink(kRootInode, "file");
    expect_as_good_as_empty(disk, empty);
  }
  expect_sound_after_crash(disk);
}

TEST(FullVolume, TheSizeAfterACrashIsWhatWriteAccepted) {
  for (const size_t piece : {size_t{777}, 3 * kMiB + 1}) {
    TestVolume disk({.device_bytes = kMinVolumeBytes});
    const InodeNumber file = disk.create("file");
    const uint64_t accepted = append_until_full(disk, file, std::string(piece, 'x'));
    disk->syncer().sync_file(file);
    disk.mount();
    EXPECT_TRUE(disk.read(file) == std::string(accepted, 'x'));
  }
}

TEST(FullVolume, OneFullOfSmallFilesTakesOverwritesCrashesAndDeletes) {
  TestVolume disk({.device_bytes = kMinVolumeBytes});
  const uint64_t empty = disk->space().available_blocks;
  const std::string block(kBlockBytes, 'x');
  std::vector<InodeNumber> files;
  EXPECT_EQ(error_from([&] {
              for (;;) {
                files.push_back(disk.create(std::to_string(files.size())));
                disk.write(files.back(), 0, block);
              }
            }),
            ENOSPC);
  Random random(1);
  for (int step = 1; step <= 6000; ++step) {
    const InodeNumber file = files[random.below(files.size() - 1)];
    ASSERT_EQ(disk.write(file, 0, block), block.size());
    if (step % 7 == 0) {
      disk->syncer().sync_file(file);
    }
    if (step % 500 == 0) {
      disk.mount();
    }
  }
  for (size_t number = 0; number < files.size(); ++number) {
    disk->names().unlink(kRootInode, std::to_string(number));
  }
  expect_as_good_as_empty(disk, empty);
  expect_sound_after_crash(disk);
}

// Fills a volume to the brim with files of one random shape, and keeps it there.
class Brim {
 public:
  explicit Brim(uint64_t seed)
      : random_(seed),
        disk_({.device_bytes = random_.between(16, 40) * kMiB,
               .sector_bytes = random_.chance(0.3) ? kBlockBytes : kSectorBytes,
               .volume = {.cache_bytes = kMinCacheBytes << random_.below(7),
                          .idle_cache_bytes = seed % 2 * kMiB,
                          .seed = seed}}),
        max_blocks_(uint64_t{1} << random_.below(11)),
        stride_(kBlockBytes << (random_.chance(0.5) ? 0 : random_.below(20))) {}

  void work(int steps) {
    top_up();
    for (int step = 0; step < steps; ++step) {
      const size_t chosen = random_.below(files_.size());
      const File file = files_[chosen];
      const uint64_t draw = random_.below(1000);
      if (draw < 850) {
        write(file, random_.below(file.blocks));
      } else if (draw < 940) {
        disk_->syncer().sync_file(file.inode);
      } else if (draw < 995) {
        disk_.housekeeper->step();
      } else if (draw < 998) {
        disk_->inodes().change(file.inode, {.size = random_.below(file.blocks * stride_)});
        disk_->names().unlink(kRootInode, file.name);
        files_.erase(files_.begin() + static_cast<ptrdiff_t>(chosen));
        top_up();
      } else {
        crash();
      }
    }
  }

  void crash() {
    disk_->syncer().sync_all();
    disk_.mount();
  }

  // Takes the first sector of many segments, and leaves the volume to a repair.
  RepairReport lose_summaries_and_repair() {
    disk_->syncer().sync_all();
    for (const SegmentEntry& segment : disk_.segments()) {
      if (random_.chance(0.3)) {
        disk_.memory.poke(byte_offset(segment.extent().start), text_bytes("rot"));
      }
    }
    RepairReport report = repair_volume(disk_.memory, disk_.clock);
    disk_.mount();
    return report;
  }

  TestVolume& disk() { return disk_; }

 private:
  struct File {
    std::string name;
    InodeNumber inode;
    uint64_t blocks = 0;
  };

  void write(const File& file, uint64_t block) { disk_.write(file.inode, block * stride_, data_); }

  void top_up() {
    const int error = error_from([&] {
      for (;;) {
        File file{std::to_string(++made_)};
        file.inode = disk_.create(file.name);
        write(file, file.blocks++);
        files_.push_back(file);
        for (uint64_t more = random_.below(max_blocks_); more > 0; --more) {
          write(file, files_.back().blocks);
          ++files_.back().blocks;
        }
      }
    });
    EXPECT_EQ(error, ENOSPC);
    EXPECT_EQ(disk_->space().available_blocks, 0U);
  }

  Random random_;
  TestVolume disk_;
  const uint64_t max_blocks_;  // of a file
  const uint64_t stride_;      // from one of its blocks to the next
  const std::string data_ = std::string(kBlockBytes, 'x');
  std::vector<File> files_;
  uint64_t made_ = 0;
};

TEST(FullVolume, OneOfAnyShapeTakesOverwritesDeletesCrashesAndARepair) {
  for (uint64_t seed = 0; seed < 6 * crash_scale(); ++seed) {
    SCOPED_TRACE(seed);
    Brim brim(seed);
    EXPECT_NO_THROW({
      brim.work(1500);
      const RepairReport report = brim.lose_summaries_and_repair();
      EXPECT_FALSE(report.found.clean() || report.found.has_losses());
      EXPECT_EQ(report.remaining.text(), "");
      brim.work(500);
      expect_sound_after_crash(brim.disk());
    });
  }
}

TEST(FullVolume, SyncedOverwritesFarIntoThousandsOfSparseFilesAlwaysFindRoom) {
  TestVolume disk({.device_bytes = 150 * kMiB});
  const std::string block(kBlockBytes, 'x');
  std::vector<InodeNumber> files;
  while (disk->space().available_blocks > disk->space().total_blocks / 10) {
    files.push_back(disk.create(std::to_string(files.size())));
    disk.write(files.back(), 4 * kGiB, block);
  }
  ASSERT_GT(files.size(), 2000U);
  Random random(1);
  for (size_t step = 0; step < 3 * files.size(); ++step) {
    const InodeNumber file = files[step < files.size() ? step : random.below(files.size())];
    ASSERT_EQ(disk.write(file, 4 * kGiB, block), block.size());
    disk->syncer().sync_file(file);
  }
  EXPECT_GT(disk.cost().cleaned_segments, 0U);
  expect_sound_after_crash(disk);
}

TEST(FullVolume, TreesOfTinyFilesComeAndGoWithoutStalling) {
  TestVolume disk({.device_bytes = 24 * kMiB});
  disk.write(disk.create("half"), 0,
             std::string(disk->space().total_blocks * kBlockBytes / 2, 'x'));
  std::deque<InodeNumber> trees;
  for (int round = 0; round < 16; ++round) {
    trees.push_back(disk.create(std::to_string(round), S_IFDIR));
    for (int number = 0; number < 2000; ++number) {
      disk.write(disk.create(std::to_string(number), S_IFREG, trees.back()), 0, "one line\n");
      disk.housekeeper->step();
    }
    if (trees.size() > 2) {
      for (int number = 0; number < 2000; ++number) {
        disk->names().unlink(trees.front(), std::to_string(number));
      }
      disk->names().remove_directory(kRootInode, std::to_string(round - 2));
      trees.pop_front();
    }
  }
  EXPECT_LT(disk.cost().cleaner_written_bytes, disk.cost().metadata_bytes);
  expect_sound_after_crash(disk);
}

TEST(FullVolume, AnUnlinkedOpenFileGivesItsSpaceBackAfterACrash) {
  TestVolume disk({.device_bytes = 64 * kMiB});
  const uint64_t empty = disk->space().available_blocks;
  const InodeNumber file = disk->names().create(kRootInode, "open", {S_IFREG | 0644}).inode;
  ASSERT_EQ(disk.write(file, 0, std::string(48 * kMiB, 'x')), 48 * kMiB);
  disk->names().unlink(kRootInode, "open");
  EXPECT_LT(disk->space().available_blocks, empty / 10);
  expect_sound_after_crash(disk);
  expect_as_good_as_empty(disk, empty);
  EXPECT_GE(append_until_full(disk, disk.create("next"), std::string(kMiB, '\0')),
            empty * kBlockBytes);
  expect_sound_after_crash(disk);
}

}  // namespace
}  // namespace tracklfs::test
