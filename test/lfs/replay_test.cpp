// Replay lacks the writes that were not yet synced when a record was made, and must still agree
// with what happened.
#include "cleaner/cleaner.hpp"
#include "lfs/test_volume.hpp"

namespace tracklfs::test {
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

TEST(Replaying, NeverZeroesPartOfAnOlderVersionOfABlock) {
  using Zeroing = void (*)(TestVolume& disk, InodeNumber file);
  const std::array<Zeroing, 4> zeroings{
      [](TestVolume& disk, InodeNumber file) { disk->files().punch_hole(file, 10, 50); },
      [](TestVolume& disk, InodeNumber file) { disk->files().punch_hole(file, 10, kBlockBytes); },
      [](TestVolume& disk, InodeNumber file) { disk->files().zero_range(file, 0, 50, true); },
      [](TestVolume& disk, InodeNumber file) { disk->inodes().change(file, {.size = 50}); }};
  for (const size_t length : {uint64_t{100}, kBlockBytes, kBlockBytes + 100}) {
    for (const Zeroing zero : zeroings) {
      TestVolume disk;
      const InodeNumber file = disk.create("file");
      disk.write(file, 0, std::string(length, 'A'));
      disk->syncer().sync_file(file);
      disk.write(file, 0, std::string(length, 'B'));
      zero(disk, file);
      const std::string live = disk.read(file, 0, kBlockBytes);
      disk->syncer().sync_file(disk.create("other"));
      disk.mount();
      EXPECT_EQ(disk.read(file, 0, kBlockBytes), live) << length;
      const std::string second = disk.read(file, kBlockBytes, kBlockBytes);
      EXPECT_FALSE(second.starts_with('\0') && second.ends_with('A')) << length;
    }
  }
}

// Each segment takes survivors and then a file's data, so a crash gives none of them back.
TEST(Replaying, FindsRoomThoughTheCleanerWasDeepInTheReserve) {
  TestVolume disk({.device_bytes = 41 * kMiB,
                   .format = {.segment_bytes = 512 * kKiB, .journal_bytes = 2 * kMiB, .seed = 1},
                   .volume = {.seed = 1},
                   .cleaner = {.policy = "greedy", .heads = 1}});
  Parts& parts = disk.parts();
  const InodeNumber ballast = disk.create("ballast");
  disk.write(ballast, 0, std::string(14 * kMiB, 'x'));
  disk->checkpoint(CheckpointReason::kRequest);
  std::vector<InodeNumber> files(46);
  for (size_t number = 0; number < files.size(); ++number) {
    files[number] = disk.create(std::to_string(number));
    disk.write(files[number], 0, std::string(33 * kBlockBytes, 'y'));
  }
  const uint32_t incarnation = disk->inodes().stat(ballast).incarnation;
  const auto headroom = [&] {
    return parts.store.transact([&](const Transaction& tx) { return parts.space.headroom(tx); });
  };
  int64_t min_headroom = headroom();
  uint64_t next = 0;
  for (const InodeNumber file : files) {
    std::vector<LiveBlock> blocks(94);
    for (LiveBlock& block : blocks) {
      const Owner owner{
          TreeKind::kContents, ballast, incarnation, 0, {next++ % (14 * kMiB / kBlockBytes)}};
      block = disk->relocator().find(owner).value();
    }
    disk->relocator().reader().read_blocks(blocks);
    disk->relocator().move(
        blocks, [](const LiveBlock&) { return Relocator::Destination::kByAge; }, 0);
    min_headroom = std::min(min_headroom, headroom());
    disk->syncer().sync_file(file);

    MemoryDevice crashed(disk.memory);
    Volume recovered(crashed, disk.clock, disk.setup.volume);
    const Housekeeper housekeeper(recovered, {});
    EXPECT_EQ(recovered.inodes().stat(file).size, 33 * kBlockBytes);
    EXPECT_EQ(recovered.files().write(ballast, 0, text_bytes(kFullBlock)), kBlockBytes);
  }
  EXPECT_LT(min_headroom, parts.store.transact([&](const Transaction& tx) {
    return parts.space.watermarks(tx).reserve / 2;
  }));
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
  TestVolume disk({.device_bytes = 51 * kMiB,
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
  EXPECT_EQ(store.transact([&](const Transaction& tx) { return tx.dirty().count(Content::kData); }),
            0U);
  EXPECT_EQ(disk.read(file, 0, 4), "tiny");
}

}  // namespace
}  // namespace tracklfs::test
