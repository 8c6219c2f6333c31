// Replay lacks the writes that were not yet synced when a record was made, and must still agree
// with what happened.
#include "lfs/test_volume.hpp"

namespace lfs {
namespace {

const std::string kFullBlock(kBlockBytes, 'x');

TEST(Replaying, KeepsZerosWrittenOverATinyFileThatWasThenCut) {
  TestVolume disk;
  const InodeNumber file = disk.create("file");
  disk.write(file, 0, "secret");
  disk->syncer().sync_file(file);
  disk.write(file, 0, std::string(3, '\0'));
  disk->inodes().change(file, {.size = 3});
  disk->syncer().sync_file(file);
  disk.mount();
  EXPECT_EQ(disk.read(file), std::string(3, '\0'));
}

TEST(Replaying, FreesAReservationExactlyIfTheTruncationDid) {
  for (const uint64_t size : {kBlockBytes / 2, kBlockBytes, 2 * kBlockBytes}) {
    TestVolume disk;
    const InodeNumber file = disk.create("file");
    disk->files().reserve(file, 0, 8 * kMiB, true);
    disk.write(file, 0, kFullBlock);
    disk->inodes().change(file, {.size = size});
    disk->syncer().sync_file(file);
    const Stat before = disk->inodes().stat(file);
    ASSERT_EQ(before.blocks * kBlockBytes >= 8 * kMiB, size > kBlockBytes);
    disk.mount();
    EXPECT_EQ(disk->inodes().stat(file).blocks, before.blocks) << size;
    EXPECT_EQ(disk->inodes().stat(file).size, size);
  }
}

TEST(Replaying, GivesAFirstBlockSpaceExactlyIfItHadSome) {
  for (const bool grows_first : {false, true}) {
    TestVolume disk;
    const InodeNumber file = disk.create("file");
    disk->inodes().change(file, {.size = grows_first ? kMiB : 0});
    disk.write(file, 0, "header");
    disk->inodes().change(file, {.size = kMiB});
    disk->syncer().sync_file(file);
    disk.mount();
    EXPECT_EQ(disk.totals().data_blocks, grows_first ? 1U : 0U);
    EXPECT_EQ(disk.read(file, 0, 6), "header");
  }
}

// Each of these changes makes replay write a block that no record holds.
struct SideEffect {
  const char* name;
  size_t file_bytes;
  void (*cause)(TestVolume& disk, InodeNumber file);
};

std::ostream& operator<<(std::ostream& out, const SideEffect& effect) {
  return out << effect.name;
}

class ReplayingBlocks : public testing::TestWithParam<SideEffect> {};

TEST_P(ReplayingBlocks, FindsRoomThoughTheJournalPointsIntoEverySegment) {
  TestVolume disk({.device_bytes = 48 * kMiB,
                   .format = {.segment_bytes = 512 * kKiB, .journal_bytes = 2 * kMiB, .seed = 1},
                   .volume = {.seed = 1},
                   .cleaner = {.policy = "greedy", .heads = 1}});
  std::vector<InodeNumber> files(3000);
  for (size_t number = 0; number < files.size(); ++number) {
    files[number] = disk.create(std::to_string(number));
    disk.write(files[number], 0, kFullBlock.substr(0, GetParam().file_bytes));
  }
  const InodeNumber ballast = disk.create("ballast");
  const InodeNumber log = disk.create("log");
  disk.write(ballast, 0, std::string(14 * kMiB, 'x'));
  disk.remount();

  for (size_t done = 0; done < files.size();) {
    GetParam().cause(disk, files[done]);
    if (++done % 100 == 0) {
      // Syncing several files places all dirty data, so the two kinds of block share segments.
      disk.write(ballast, done * kBlockBytes, std::string(40 * kBlockBytes, 'y'));
      disk.write(log, 0, kFullBlock);
      disk->syncer().sync_all();
      MemoryDevice crashed(disk.memory);
      ASSERT_EQ(error_from([&] { Volume(crashed, disk.clock, disk.setup.volume); }), 0) << done;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Left, ReplayingBlocks,
                         testing::Values(SideEffect{"ByTruncating", kBlockBytes,
                                                    [](TestVolume& disk, InodeNumber file) {
                                                      disk->inodes().change(file, {.size = 1000});
                                                    }},
                                         SideEffect{"ByPunching", kBlockBytes,
                                                    [](TestVolume& disk, InodeNumber file) {
                                                      disk->files().punch_hole(file, 0, 9);
                                                    }},
                                         SideEffect{"ByReserving", 9,
                                                    [](TestVolume& disk, InodeNumber file) {
                                                      disk->files().reserve(file, 0, kBlockBytes,
                                                                            true);
                                                    }}),
                         [](const auto& effect) { return effect.param.name; });

TEST(Replaying, NeedNotRebuildTheFirstBlockOfATinyFileThatGrewElsewhere) {
  TestVolume disk;
  const InodeNumber file = disk.create("file");
  disk.write(file, 0, "tiny");
  disk.remount();
  disk.write(file, kMiB, std::string(kMiB, 'x'));
  disk->syncer().sync_file(file);
  disk.setup.volume.read_only = true;
  disk.mount();
  Store& store = disk.parts().store;
  EXPECT_EQ(store.transact([&] { return store.dirty().count(Content::kData); }), 0U);
  EXPECT_EQ(disk.read(file, 0, 4), "tiny");
}

}  // namespace
}  // namespace lfs
