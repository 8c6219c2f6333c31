// What compressed files hold, and the space that they take.
#include <thread>

#include "maintenance/compress_tree.hpp"
#include "maintenance/defragment.hpp"
#include "packing/packing_rig.hpp"

namespace tracklfs::test {
namespace {

INSTANTIATE_TEST_SUITE_P(Sectors, PackingOnBothDrives, testing::Values(512, 4096));

TEST_P(PackingOnBothDrives, TextTakesAQuarterByEveryCountAndReadsBackFromAnyOffset) {
  const std::string text = compressible_text(random, 3 * kMiB + 1234);
  const uint64_t available = volume().space().available_blocks;
  const InodeNumber file = store("text", text);
  EXPECT_LT(sectors_of(file) * kSectorBytes, text.size() / 4);
  EXPECT_LT((available - volume().space().available_blocks) * kBlockBytes, text.size() / 4);
  EXPECT_GT(volume().space().saved_blocks * kBlockBytes, text.size() * 3 / 4);
  EXPECT_EQ(disk->cost().user_bytes, text.size());
  EXPECT_NEAR(ratio(disk->cost().data_bytes.value(), sectors_of(file) * kSectorBytes), 1, 0.03);
  for (const bool from_disk : {false, true}) {
    EXPECT_TRUE(disk->read(file) == text) << from_disk;
    for (unsigned count = 0; count < 50; ++count) {
      const uint64_t offset = random.below(text.size());
      const uint64_t length = random.below(100'000);
      ASSERT_TRUE(disk->read(file, offset, length) == text.substr(offset, length));
    }
    EXPECT_EQ(findings(), "");
  }
}

TEST_P(PackingOnBothDrives, SmallFilesAndTailsOfNoiseTakeOnlyTheirSectors) {
  std::map<InodeNumber, std::string> files;
  for (const uint64_t size : {200, 512, 513, 3584, 3585, 4096, 4097, 20'000}) {
    const std::string noise = random_text(random, size);
    const InodeNumber file = store(std::to_string(size), noise);
    EXPECT_EQ(sectors_of(file), divide_up(size, kSectorBytes));
    files[file] = noise;
  }
  EXPECT_EQ(findings(), "");
  for (auto& [file, contents] : files) {
    disk->write(file, contents.size(), "more");
    EXPECT_TRUE(disk->read(file) == contents + "more");
  }
}

TEST_F(PackingRig, WithoutItBeingAskedForNothingIsPackedAndTheFormatStays) {
  start(setup_with({}));
  const InodeNumber file = store("plain", std::string(kBlockBytes + 200, 'x'));
  volume().checkpoint(CheckpointReason::kRequest);
  EXPECT_EQ(sectors_of(file), 2 * kSectorsPerBlock);
  EXPECT_FALSE(volume().shape().has_compression());

  volume().set_compression(kLz4);
  EXPECT_TRUE(volume().shape().has_compression());
  EXPECT_EQ(sectors_of(store("packed", std::string(kBlockBytes + 200, 'x'))), 1U);
}

TEST_F(PackingRig, ADirectorysSettingIsInheritedOutlivesACrashAndOverridesTheMounts) {
  const std::string text = compressible_text(random, 8 * kBlockBytes);
  for (const auto& [of_mount, own] : {std::pair(Compression{}, kLz4), std::pair(kZstd, kOff)}) {
    start(setup_with(of_mount));
    const InodeNumber top = disk->create("top", S_IFDIR);
    volume().inodes().set_compression(top, own);
    const InodeNumber file = disk->create("file", S_IFREG, disk->create("sub", S_IFDIR, top));
    disk->write(file, 0, text);
    volume().syncer().sync_file(file);
    disk->mount();
    EXPECT_EQ(volume().inodes().stat(file).compression, own);
    EXPECT_EQ(sectors_of(file) < 8 * kSectorsPerBlock, own.is_on());
    EXPECT_TRUE(disk->read(file) == text);
  }
}

TEST_F(PackingRig, ASmallFsyncCompressesNothingAndItsDataIsCompressedWithinAMinute) {
  const InodeNumber file = disk->create("log");
  disk->write(file, 0, compressible_text(random, 8 * kBlockBytes));
  volume().syncer().sync_file(file);
  EXPECT_EQ(disk->cost().data_bytes, 0);
  EXPECT_TRUE(volume().inodes().stat(file).may_shrink);

  disk->housekeeper->rest(disk->clock.now() + std::chrono::minutes(1));
  EXPECT_LT(sectors_of(file), 2 * kSectorsPerBlock);
  EXPECT_FALSE(volume().inodes().stat(file).may_shrink);
  EXPECT_FALSE(disk->housekeeper->next_due());
}

TEST_F(PackingRig, AnOverwriteNeedsNoneOfItsClusterWhichGoesWithItsLastBlock) {
  const InodeNumber file = store("table", compressible_text(random, kClusterSpan));
  const Extent cluster = block_of(file, 0).extent;
  ASSERT_EQ(block_of(file, 15).extent, cluster);
  disk->remount();
  zero_sectors(disk->memory, cluster);

  const std::string noise = random_text(random, kClusterSpan);
  for (uint64_t index = 0; index < kClusterBlocks; ++index) {
    EXPECT_EQ(sectors_of(file), cluster.sectors + (index + 1) * kSectorsPerBlock);
    disk->write(file, index * kBlockBytes, noise.substr(index * kBlockBytes, kBlockBytes));
    volume().syncer().sync_file(file);
    if (index % 5 == 0) {
      disk->mount();
    }
  }
  EXPECT_EQ(sectors_of(file), (kClusterBlocks + 1) * kSectorsPerBlock);
  EXPECT_TRUE(disk->read(file) == noise);
  EXPECT_EQ(findings(), "");
}

TEST_P(PackingOnBothDrives, AFileFollowsItsModelThroughEveryKindOfChange) {
  static constexpr uint64_t kLongest = 1500 * kKiB;
  const InodeNumber file = disk->create("file");
  std::string model;
  for (unsigned step = 1; step <= 600; ++step) {
    const uint64_t offset = random.below(kLongest);
    const uint64_t length = 1 + random.below(random.chance(0.5) ? 9000 : 200'000);
    const uint64_t draw = random.below(20);
    if (draw == 0) {
      volume().inodes().change(file, {.size = offset});
      model.resize(offset);
    } else if (draw < 4) {
      draw == 1 ? volume().files().punch_hole(file, offset, length)
                : volume().files().zero_range(file, offset, length, true);
      const uint64_t start = std::min(offset, model.size());
      std::fill_n(model.data() + start, std::min(length, model.size() - start), '\0');
    } else if (draw == 4) {
      volume().files().reserve(file, offset, length, true);
    } else if (draw == 5) {
      volume().files().rewrite(file, offset, length);
    } else if (draw < 9) {
      volume().syncer().sync_all();
    } else {
      model.resize(std::max(model.size(), offset + length));
      model.replace(offset, length, assorted_text(random, length));
      disk->write(file, offset, std::string_view(model).substr(offset, length));
    }
    disk->housekeeper->step();
    if (step % 60 == 0) {
      volume().syncer().sync_file(file);
      disk->mount();
      ASSERT_TRUE(disk->read(file) == model) << step;
      ASSERT_EQ(findings(), "") << step;
    }
  }
  volume().names().unlink(kRootInode, "file");
  disk->catch_up();
  EXPECT_EQ(findings(), "");
  EXPECT_EQ(live_blocks_without_twins(*disk), disk->totals().metadata_blocks + 1);
}

TEST_F(PackingRig, RewritingConvertsBothWaysAndLeavesTimesAndNoiseAlone) {
  start(setup_with({}));
  const std::string contents = compressible_text(random, 2 * kMiB) + random_text(random, kMiB);
  const InodeNumber file = store("mixed", contents);
  const Stat before = volume().inodes().stat(file);
  const Extent of_noise = block_of(file, 600).extent;
  const auto convert = [&](Compression setting) {
    disk->clock.sleep_for(std::chrono::hours(30));
    volume().inodes().set_compression(file, setting);
    volume().files().rewrite(file, 0, UINT64_MAX);
    EXPECT_EQ(findings(), "");
    return sectors_of(file);
  };
  EXPECT_LT(convert(kZstd), before.sectors / 2);
  EXPECT_EQ(convert(kOff), before.sectors);
  EXPECT_EQ(block_of(file, 600).extent, of_noise);
  EXPECT_EQ(volume().inodes().stat(file).mtime, before.mtime);
  EXPECT_EQ(volume().inodes().stat(file).atime, before.atime);
  EXPECT_TRUE(disk->read(file) == contents);
}

TEST_F(PackingRig, UnpackingATreeIncludesAFileWhoseClustersTakeMoreThanTheirBlocks) {
  const InodeNumber file = store("text", compressible_text(random, kClusterSpan));
  volume().files().punch_hole(file, 0, kClusterSpan - kBlockBytes);
  ASSERT_GT(sectors_of(file), 3 * kSectorsPerBlock);
  EXPECT_EQ(compress_tree(volume(), file, {.setting = kOff, .rewrite = true}).rewritten_files, 1U);
  EXPECT_EQ(sectors_of(file), 2 * kSectorsPerBlock);  // with its index node
}

TEST_F(PackingRig, DefragmentingMovesEachClusterOnceAndAsItIs) {
  const std::string text = compressible_text(random, 32 * kClusterSpan);
  const InodeNumber file = disk->create("shuffled");
  for (uint64_t count = 0; count < 32; ++count) {
    const uint64_t offset = count * 13 % 32 * kClusterSpan;
    disk->write(file, offset, text.substr(offset, kClusterSpan));
    volume().syncer().sync_all();
  }
  const auto defragment = [&] {
    return maintenance::defragment(volume(), disk->housekeeper->cleaner(), file).moved_bytes;
  };
  EXPECT_EQ(defragment(), disk->cost().data_bytes);
  EXPECT_EQ(defragment(), 0U);
  EXPECT_EQ(findings(), "");
  EXPECT_TRUE(disk->read(file) == text);
}

TEST_F(PackingRig, OnADiskTextIsWrittenAndReadThriceAsFast) {
  const std::string text = compressible_text(random, kMiB);
  const auto seconds_with = [&](Compression compression) {
    TestSetup setup{.device_bytes = 128 * kMiB, .model = "atlas10k", .probe = false};
    setup.format.segment_bytes = kMiB;
    setup.volume = {.cache_bytes = 64 * kMiB, .compression = compression, .seed = 1};
    start(setup);
    const InodeNumber file = disk->create("text");
    TimePoint began = disk->clock.now();
    for (uint64_t offset = 0; offset < 48 * kMiB; offset += kMiB) {
      disk->write(file, offset, text);
      disk->housekeeper->step();
    }
    volume().syncer().sync_file(file);
    const double writing = to_seconds(disk->clock.now() - began);
    disk->remount();
    began = disk->clock.now();
    for (uint64_t offset = 0; offset < 48 * kMiB; offset += 128 * kKiB) {
      disk->read(file, offset, 128 * kKiB);
    }
    return std::pair(writing, to_seconds(disk->clock.now() - began));
  };
  const auto [plain_writing, plain_reading] = seconds_with({});
  const auto [writing, reading] = seconds_with(kLz4);
  EXPECT_LT(3 * writing, plain_writing);
  EXPECT_LT(3 * reading, plain_reading);
}

TEST_F(PackingRig, ConcurrentWritersSyncersAndCompressorsLoseNothing) {
  using Duty = Housekeeper::Duty;
  std::vector<std::jthread> duties;
  for (const Duty duty : {Duty::kWriteBack, Duty::kUpkeep, Duty::kCompress, Duty::kCompress}) {
    duties.emplace_back([this, duty] { disk->housekeeper->serve(duty); });
  }
  std::array<std::string, 3> models;
  std::vector<InodeNumber> files;
  std::vector<std::jthread> writers;
  for (std::string& model : models) {
    const InodeNumber file = files.emplace_back(disk->create(std::to_string(files.size())));
    writers.emplace_back([this, file, &model] {
      Random own(file.value);
      model.resize(3 * kMiB);
      disk->write(file, 0, model);
      for (unsigned step = 0; step < 200; ++step) {
        const std::string text = assorted_text(own, 1 + own.below(200'000));
        const uint64_t offset = own.below(model.size() - text.size());
        disk->write(file, offset, text);
        model.replace(offset, text.size(), text);
        if (step % 10 == 0) {
          own.chance(0.7) ? volume().syncer().sync_file(file) : volume().syncer().sync_all();
          EXPECT_TRUE(disk->read(file, offset / 2, 300'000) == model.substr(offset / 2, 300'000));
        }
      }
    });
  }
  writers.clear();
  disk->housekeeper->stop();
  duties.clear();
  EXPECT_EQ(findings(), "");
  for (size_t number = 0; number < files.size(); ++number) {
    EXPECT_TRUE(disk->read(files[number]) == models[number]);
  }
  EXPECT_GT(volume().space().saved_blocks, 600U);
}

}  // namespace
}  // namespace tracklfs::test
