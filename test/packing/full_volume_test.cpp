// Compression where space runs out.
#include "maintenance/resize.hpp"
#include "packing/packing_rig.hpp"

namespace tracklfs::test {
namespace {

class FullAndPacked : public PackingRig, public testing::WithParamInterface<uint64_t> {
 protected:
  // Small segments, so that the slack is not much more than its least share.
  FullAndPacked() {
    TestSetup setup = setup_with(kLz4, GetParam());
    setup.device_bytes = (std::getenv("TRACKLFS_FULL") != nullptr ? 256 : 24) * kMiB;
    setup.format.segment_bytes.reset();
    start(setup);
    plain_blocks = setup.device_bytes / kBlockBytes / 16;
    plain = disk->create("plain");
    volume().inodes().set_compression(plain, kOff);
    disk->write(plain, 0, random_text(random, plain_blocks * kBlockBytes));
    packed = disk->create("packed");
  }

  // False once the volume refuses.
  bool put(uint64_t offset, std::string_view text) {
    size_t done = 0;
    const int error = error_from([&] { done = disk->write(packed, offset, text); });
    EXPECT_TRUE(error == 0 || error == ENOSPC) << error;
    disk->housekeeper->step();
    return done == text.size();
  }
  uint64_t fill_with(std::string_view text, uint64_t stride) {
    uint64_t offset = 0;
    while (put(offset, text)) {
      offset += stride;
    }
    EXPECT_LT(volume().space().available_blocks * kBlockBytes, text.size());
    return offset;
  }
  void expect_plain_overwrites_to_go_on() {
    const std::string block = random_text(random, kBlockBytes);
    const uint64_t cleaned = disk->cost().cleaned_segments;
    for (uint64_t count = 0; count < disk->totals().capacity_blocks / 3; ++count) {
      ASSERT_EQ(disk->write(plain, random.below(plain_blocks) * kBlockBytes, block), block.size());
      if (count % 8 == 0) {
        volume().syncer().sync_file(plain);
        disk->housekeeper->step();
      }
    }
    EXPECT_GT(disk->cost().cleaned_segments, cleaned);
    EXPECT_EQ(findings(), "");
  }

  InodeNumber plain;
  uint64_t plain_blocks = 0;
  InodeNumber packed;
};
INSTANTIATE_TEST_SUITE_P(Sectors, FullAndPacked, testing::Values(512, 4096));

TEST_P(FullAndPacked, NoiseOverTextIsRefusedByTheWriteAndTheRestStays) {
  const std::string text = compressible_text(random, kClusterSpan, 0.4);
  const uint64_t size = fill_with(text, text.size());
  EXPECT_GT(size, 3 * volume().space().total_blocks * kBlockBytes / 2);
  volume().inodes().change(packed, {.size = size / kClusterSpan * 9 / 10 * kClusterSpan});

  const std::string noise = random_text(random, kClusterSpan);
  const uint64_t refused_at = fill_with(noise, noise.size());
  ASSERT_LT(refused_at, size / 2);
  volume().syncer().sync_all();
  expect_plain_overwrites_to_go_on();
  EXPECT_TRUE(disk->read(packed, refused_at - kClusterSpan, kClusterSpan) == noise);
  EXPECT_TRUE(disk->read(packed, refused_at + kClusterSpan, kClusterSpan) == text);
}

// Each leaves the longest gap that it can at the end of every segment.
TEST_P(FullAndPacked, TheLongestClustersCanBeReplacedAndCleanedWithoutEnd) {
  const uint64_t longest = disk->parts().store.transact(
      [&](const Transaction& tx) { return disk->parts().space.max_cluster_sectors(tx); });
  std::string text = random_text(random, longest * kSectorBytes - 450);
  text.resize(kClusterSpan, '.');
  const uint64_t clusters = fill_with(text, text.size()) / kClusterSpan - 24;
  ASSERT_EQ(block_of(packed, 0).extent.sectors, longest);
  volume().inodes().change(packed, {.size = clusters * kClusterSpan});
  for (uint64_t count = 0; count < clusters; ++count) {
    ASSERT_TRUE(put(random.below(clusters) * kClusterSpan, text)) << count;
  }
  expect_plain_overwrites_to_go_on();
}

TEST_P(FullAndPacked, BlocksOfOneSectorFillTheSummariesButNotTheSlack) {
  std::string sparse(kClusterSpan, '\0');
  for (uint64_t offset = 0; offset < sparse.size(); offset += kBlockBytes) {
    sparse.replace(offset, kSectorBytes, random_text(random, kSectorBytes));
  }
  const uint64_t size = fill_with(sparse, sparse.size());
  ASSERT_EQ(block_of(packed, 0).kind, Pointer::Kind::kShort);
  for (uint64_t offset = 0; offset < size; offset += 8 * kClusterSpan) {
    volume().files().punch_hole(packed, offset, kClusterSpan);
  }
  uint64_t end = round_up(size + 1, kClusterSpan);
  while (put(end, sparse)) {
    end += sparse.size();
  }
  expect_plain_overwrites_to_go_on();
  EXPECT_TRUE(disk->read(packed, kClusterSpan, kClusterSpan) == sparse);
}

// Moving one sector of data may dirty a whole block of inodes.
TEST_P(FullAndPacked, SmallFilesCanBeReplacedAtRandomWithoutEnd) {
  fill_with(random_text(random, kClusterSpan), kClusterSpan);
  volume().inodes().change(packed, {.size = volume().inodes().stat(packed).size / 4 * 3});
  std::vector<InodeNumber> files;
  const std::string text = random_text(random, 300);
  while (volume().space().available_blocks > 4) {
    files.push_back(disk->create(std::to_string(files.size())));
    disk->write(files.back(), 0, text);
    disk->housekeeper->step();
    if (volume().space().available_blocks <= 4) {
      volume().syncer().sync_all();
    }
  }
  for (uint64_t count = 0; count < trials(4) * files.size(); ++count) {
    ASSERT_EQ(disk->write(files[random.below(files.size())], 0, text), text.size());
    disk->housekeeper->step();
  }
  expect_plain_overwrites_to_go_on();
}

TEST_P(FullAndPacked, PunchingPartsOfPackedBlocksCannotEatTheSlackAndDeletingAlwaysWorks) {
  const std::string text = compressible_text(random, kClusterSpan, 0.3);
  const uint64_t size = fill_with(text, text.size());
  volume().inodes().set_compression(packed, kOff);
  int error = 0;
  uint64_t offset = 0;
  for (; offset < size && error == 0; offset += 2 * kBlockBytes) {
    error = error_from([&] { volume().files().punch_hole(packed, offset + 1, 1); });
  }
  EXPECT_EQ(error, ENOSPC);
  EXPECT_GT(offset, 100 * kBlockBytes);
  expect_plain_overwrites_to_go_on();
  volume().inodes().change(plain, {.size = 5000});
  volume().names().unlink(kRootInode, "packed");
  EXPECT_GT(volume().space().available_blocks, volume().space().total_blocks * 9 / 10);
}

// The rewrite is in no commit, but what has taken its space is.
TEST_P(FullAndPacked, ACrashThatUndoesARewriteLeavesRoomToClean) {
  const std::string text = compressible_text(random, kClusterSpan, 0.01);
  volume().inodes().set_compression(packed, kOff);
  const uint64_t size = fill_with(text, text.size()) - 8 * kClusterSpan;
  volume().inodes().change(packed, {.size = size});
  volume().inodes().set_compression(packed, kLz4);
  const InodeNumber later = disk->create("later");
  disk->housekeeper->cleaner().clean(1, {});
  volume().checkpoint(CheckpointReason::kRequest);
  for (uint64_t offset = 0; offset < 36 * kClusterSpan; offset += kClusterSpan) {
    volume().files().rewrite(packed, offset, kClusterSpan);
    disk->write(later, offset / 16 * 15, random_text(random, kClusterSpan / 16 * 15));
  }
  volume().syncer().sync_file(later);
  disk->mount();
  disk->parts().store.transact([&](const Transaction& tx) {
    EXPECT_GT(disk->parts().space.charged(tx), disk->parts().space.logical_limit(tx) + 256);
  });
  expect_plain_overwrites_to_go_on();
}

TEST_F(PackingRig, NothingIsRefusedForSpaceThatDirtyDataWillGiveBack) {
  TestSetup setup = setup_with(kLz4);
  setup.device_bytes = 32 * kMiB;
  setup.volume.cache_bytes = 64 * kMiB;
  start(setup);
  const auto available = [&] { return volume().space().available_blocks * kBlockBytes; };
  volume().files().reserve(disk->create("ballast"), 0, available() - 4 * kMiB, false);
  const auto error_when_crowded = [&](const std::string& name, const std::function<void()>& work) {
    const InodeNumber file = disk->create(name);
    disk->write(file, 0, std::string(available() - 64 * kKiB, 't'));
    EXPECT_LT(available(), 256 * kKiB);
    return error_from(work);
  };
  const InodeNumber file = disk->create("reserved");
  EXPECT_EQ(error_when_crowded("a", [&] { volume().files().reserve(file, 0, 512 * kKiB, false); }),
            0);
  EXPECT_EQ(error_when_crowded("b", [&] { volume().snapshots().create({"one"}); }), 0);
  EXPECT_EQ(error_when_crowded(
                "c", [&] { resize_volume(volume(), disk->housekeeper->cleaner(), 31 * kMiB); }),
            0);
  EXPECT_EQ(error_when_crowded("d", [&] { volume().files().reserve(file, 0, 8 * kMiB, false); }),
            ENOSPC);
  EXPECT_EQ(findings(), "");
}

TEST_F(PackingRig, AVolumeShrinksToWhatItsFilesTakeCompressed) {
  TestSetup setup = setup_with(kLz4);
  setup.device_bytes = 64 * kMiB;
  start(setup);
  const InodeNumber ballast = disk->create("ballast");
  disk->write(ballast, 0, random_text(random, 24 * kMiB));
  const std::string text = compressible_text(random, 30 * kMiB, 0.1);
  const InodeNumber file = store("text", text);
  volume().names().unlink(kRootInode, "ballast");
  resize_volume(volume(), disk->housekeeper->cleaner(), 24 * kMiB);
  EXPECT_EQ(findings(), "");
  EXPECT_TRUE(disk->read(file) == text);
}

}  // namespace
}  // namespace tracklfs::test
