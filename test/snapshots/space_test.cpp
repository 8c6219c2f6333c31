#include "cleaner/workloads.hpp"
#include "lfs/store/forwards.hpp"
#include "lfs/tables/deferred_frees.hpp"
#include "maintenance/defragment.hpp"
#include "snapshots/tree_model.hpp"

namespace tracklfs::test {
namespace {

const std::string kMebibyte(kMiB, 'x');

void write_mebibytes(TestVolume& disk, InodeNumber file, uint64_t count) {
  for (uint64_t index = 0; index < count; ++index) {
    disk.write(file, index * kMiB, kMebibyte);
  }
}

TEST(SnapshotSpace, ExclusiveBlocksAreWhatDeletingFrees) {
  TestVolume disk({.device_bytes = 64 * kMiB});
  const InodeNumber both = disk.create("both");
  write_mebibytes(disk, both, 3);
  disk->snapshots().create({"first"});
  write_mebibytes(disk, disk.create("second"), 5);
  disk->snapshots().create({"second"});
  disk->names().unlink(kRootInode, "both");
  disk->names().unlink(kRootInode, "second");
  disk.catch_up();

  EXPECT_LT(disk->snapshots().exclusive_blocks("first"), 16);
  const uint64_t exclusive = disk->snapshots().exclusive_blocks("second");
  EXPECT_EQ(exclusive / 256, 5);
  const uint64_t held = sharing_of(disk).held_blocks;
  disk->snapshots().remove("second");
  disk.catch_up();
  EXPECT_EQ(held - sharing_of(disk).held_blocks, exclusive);
  EXPECT_EQ(disk->snapshots().exclusive_blocks("first") / 256, 3);
}

TEST(SnapshotSpace, OverwritingSharedDataRunsOutOfSpaceUntilTheSnapshotGoes) {
  TestVolume disk({.device_bytes = 64 * kMiB});
  const InodeNumber file = disk.create("file");
  const uint64_t blocks = disk->space().available_blocks * 8 / 10;
  write_mebibytes(disk, file, blocks / 256);
  disk->snapshots().create({"before"});

  Random random(1);
  const auto overwrite = [&](uint64_t count) {
    for (; count > 0; --count) {
      disk.write(file, random.below(blocks / 256 * 256) * kBlockBytes,
                 std::string(kBlockBytes, 'y'));
    }
  };
  EXPECT_EQ(error_from([&] { overwrite(blocks); }), ENOSPC);
  EXPECT_EQ(disk->space().available_blocks, 0);
  EXPECT_EQ(error_from([&] { disk->snapshots().create({"another"}); }), ENOSPC);
  EXPECT_EQ(disk.read(inode_at(disk, disk->snapshots().find("before").root, "file"), 0, kMiB),
            kMebibyte);

  disk->snapshots().remove("before");
  EXPECT_EQ(error_from([&] { overwrite(blocks); }), 0);
  expect_nothing_left_of_snapshots(disk);
}

TEST(SnapshotSpace, ADeletedFileThatASnapshotHoldsIsNeverOfferedAsFree) {
  TestVolume disk({.device_bytes = 64 * kMiB});
  const InodeNumber file = disk.create("file");
  write_mebibytes(disk, file, 20);
  disk->snapshots().create({"before"});
  for (uint64_t index = 0; index < 20; ++index) {
    disk.write(file, index * kMiB, "new");
  }
  disk->checkpoint(CheckpointReason::kRequest);
  const uint64_t available = disk->space().available_blocks;
  disk->names().unlink(kRootInode, "file");
  EXPECT_LT(disk->space().available_blocks, available + 100);
  disk.catch_up();
  EXPECT_LT(disk->space().available_blocks, available + 100);
}

TEST(SnapshotSpace, DeletionsOnAFullVolumeStopShortOfTheCleanersSlack) {
  TestVolume disk({.device_bytes = 32 * kMiB});
  uint64_t files = 0;
  while (disk->space().available_blocks > 300) {
    disk.create(fmt::format("{:0>200}", files++));
  }
  disk->snapshots().create({"before"});
  const InodeNumber filler = disk.create("filler");
  EXPECT_EQ(error_from([&] { write_mebibytes(disk, filler, 32); }), ENOSPC);

  EXPECT_EQ(error_from([&] {
              for (uint64_t file = 0; file < files; file += 16) {
                disk->names().unlink(kRootInode, fmt::format("{:0>200}", file));
              }
            }),
            ENOSPC);
  disk->snapshots().remove("before");
  disk->names().unlink(kRootInode, fmt::format("{:0>200}", 1));
  disk.catch_up();
  EXPECT_EQ(sharing_of(disk).held_blocks, 0);
}

TEST(SnapshotSpace, OverwritingOnAFullVolumeWorksAgainOnceTheyAreGone) {
  TestVolume disk;
  StampedFile file(disk, "table", 500);
  file.overwrite_at_random(1);
  disk->snapshots().create({"before"});
  defragment(*disk.volume, disk.housekeeper->cleaner(), kRootInode);
  disk->snapshots().remove("before");
  disk.catch_up();
  ASSERT_GT(sharing_of(disk).forwarded_through, 0);
  const InodeNumber filler = disk.create("filler");
  for (uint64_t size = 0; error_from([&] { size += disk.write(filler, size, kMebibyte); }) == 0;) {
  }
  EXPECT_EQ(error_from([&] { file.overwrite_at_random(1); }), 0);
  EXPECT_TRUE(file.is_all_right());
}

// Only a vast volume has lists that outgrow its free segments, so this file's blocks are made up.
TEST(SnapshotSpace, TheCleanerMakesRoomForTheListOfAScatteredFile) {
  static constexpr uint64_t kBlocks = 150'000;
  TestVolume disk;
  StampedFile other(disk, "other", 2000);
  const InodeNumber file = disk.create("scattered");
  const auto count_data = [&](uint64_t blocks) {
    disk.parts().store.transact([&](Transaction& tx) { tx.edit_totals().data_blocks = blocks; });
  };
  for (BlockIndex index; index.value < kBlocks; disk.catch_up()) {
    disk.parts().store.transact([&](Irreversible& tx) {
      TreeWriter tree(tx, {InodeTable(tx).edit(file).contents, Content::kData});
      for (const BlockIndex end = index + kBlocks / 50; index < end; ++index) {
        tree.set(index, Pointer::stored({{8}, kSectorsPerBlock}, 0, tx.generation()));
      }
    });
    count_data(other.blocks());
  }
  count_data(other.blocks() + kBlocks);  // which leaves few segments free, as on a vast volume
  other.overwrite_at_random(3);
  count_data(other.blocks());
  disk->snapshots().create({"before"});
  count_data(other.blocks() + kBlocks);

  disk.parts().store.transact([&](Transaction& tx) {
    DeferredFrees(tx).erase({tx, {InodeTable(tx).edit(file).contents, Content::kData}});
  });
  disk.catch_up();
  disk->checkpoint(CheckpointReason::kRequest);
  EXPECT_GE(disk->snapshots().exclusive_blocks("before"), disk.totals().capacity_blocks);
  EXPECT_EQ(disk.totals().deferred_free_entries, 0);
  EXPECT_TRUE(other.is_all_right());
}

TEST(Forwards, AgreeWithAMapThroughSplitsAndMerges) {
  TestVolume disk({.volume = {.cache_bytes = 64 * kMiB}});
  Random random(5);
  std::map<BlockName, Sector> model;
  const auto any_name = [&] {
    return BlockName{static_cast<Generation>(1 + random.below(9)), {random.below(20000)}};
  };
  disk.parts().store.transact([&](Irreversible& tx) {
    for (; model.size() < 60000; tx.keep()) {
      const BlockName name = any_name();
      ForwardWriter(tx).set(name, model[name] = {random.below(kTiB)});
    }
    EXPECT_EQ(ForwardReader(tx).way_to(any_name()).size(), 3);
    for (; !model.empty(); tx.keep()) {
      auto found = model.lower_bound(any_name());
      found = found == model.end() ? model.begin() : found;
      ASSERT_EQ(ForwardReader(tx).find(found->first), found->second);
      ForwardWriter(tx).erase(found->first);
      ASSERT_FALSE(ForwardReader(tx).find(found->first));
      model.erase(found);
      ASSERT_LT(sharing_table_blocks(tx), model.size() / 85 + 8);
    }
    EXPECT_EQ(sharing_table_blocks(tx), 0);
  });
}

}  // namespace
}  // namespace tracklfs::test
