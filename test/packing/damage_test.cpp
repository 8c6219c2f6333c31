// Damage to packed blocks, and to what leads to them.
#include "check/repairer.hpp"
#include "check/scrub.hpp"
#include "cleaner/cleaner.hpp"
#include "lfs/io/heal_block.hpp"
#include "lfs/tables/inode_table.hpp"
#include "maintenance/stretches.hpp"
#include "packing/packing_rig.hpp"
#include "raid/mirror_rig.hpp"

namespace tracklfs::test {
namespace {

TEST_P(PackingOnBothDrives, TheCleanerGetsPastMetadataThatClaimsToBePacked) {
  const InodeNumber file = store("text", compressible_text(random, 3000));
  store("neighbour", compressible_text(random, 20 * kClusterSpan));
  disk->remount();
  volume().names().unlink(kRootInode, "neighbour");
  disk->parts().store.transact(
      [&](Transaction& tx) { InodeTable(tx).edit(file).mode = S_IFLNK | 0777; });
  disk->remount();
  constexpr unsigned kMaxRounds = 500;
  unsigned rounds = 0;
  disk->housekeeper->cleaner().clean(1, [&](uint64_t, uint64_t) { return ++rounds < kMaxRounds; });
  EXPECT_LT(rounds, kMaxRounds);
}

TEST_P(PackingOnBothDrives, ADamagedSectorCostsItsClusterAndNoMore) {
  const std::string text = compressible_text(random, 20 * kClusterSpan);
  const InodeNumber file = store("text", text);
  disk->write(file, kClusterSpan, std::string_view(text).substr(kClusterSpan, kBlockBytes));
  disk->remount();
  zero_sectors(disk->memory, {block_of(file, 17).extent.start + 3, 1});
  const auto expect_only_those_lost = [&] {
    for (uint64_t index = 0; index < 40; ++index) {
      std::string read;
      const int error = error_from([&] { read = disk->read(file, index * kBlockBytes, 100); });
      EXPECT_EQ(error, index > 16 && index < 32 ? EIO : 0) << index;
      EXPECT_TRUE(error != 0 || read == text.substr(index * kBlockBytes, 100));
    }
  };
  expect_only_those_lost();
  EXPECT_EQ(error_from([&] { disk->write(file, 20 * kBlockBytes, "part"); }), EIO);
  EXPECT_TRUE(mentions(scrub_volume(volume()).text(), "/text: damaged blocks: 15,"));
  volume().close();
  EXPECT_TRUE(mentions(repair(disk->device()).text(), "lost blocks: 15, the first at byte 69632"));
  disk->mount();
  expect_only_those_lost();
}

TEST_F(PackingRig, APointerThatItsClusterDoesNotCoverGivesAnErrorAndIsRepaired) {
  const InodeNumber file = store("text", compressible_text(random, 3 * kBlockBytes));
  disk->parts().store.transact([&](Transaction& tx) {
    Inode& inode = InodeTable(tx).edit(file);
    inode.size = 6 * kBlockBytes;
    TreeWriter(tx, {inode.contents, Content::kData})
        .set({5}, TreeReader(tx, inode.contents).find({0}));
  });
  disk->remount();
  EXPECT_EQ(error_from([&] { disk->read(file, 5 * kBlockBytes, 1); }), EIO);
  EXPECT_EQ(error_from([&] { disk->write(file, 5 * kBlockBytes, "x"); }), EIO);
  volume().close();
  EXPECT_TRUE(mentions(repair(disk->device()).text(), "/text: lost blocks: 4"));
}

TEST_P(PackingOnBothDrives, ALostIndexNodeIsRebuiltFromTheSummariesOfItsClusters) {
  std::string text = compressible_text(random, 2 * kMiB) + random_text(random, 5000);
  const InodeNumber file = store("text", text);
  volume().checkpoint(CheckpointReason::kRequest);
  for (const uint64_t index : {256, 260, 300}) {
    text.replace(index * kBlockBytes, 2 * kBlockBytes, assorted_text(random, 2 * kBlockBytes));
    disk->write(file, index * kBlockBytes, text.substr(index * kBlockBytes, 2 * kBlockBytes));
  }
  volume().close();
  for (const uint64_t index : {0, 256, 512}) {
    zero_sectors(disk->memory,
                 pointer_to(volume(), owner_in_file(volume(), file, 1, index)).extent());
  }
  const CheckReport found = repair(disk->device());
  EXPECT_FALSE(found.has_losses()) << found.text();
  disk->mount();
  EXPECT_TRUE(disk->read(file) == text);
}

TEST_P(PackingOnBothDrives, ClustersWhoseSummaryIsLostAreMovedByARepair) {
  const std::string text = compressible_text(random, 5 * kClusterSpan + 300);
  const InodeNumber file = store("text", text);
  const Extent first = block_of(file, 0).extent;
  volume().close();
  const Sector summary = first.start - summary_sectors_for(512, volume().superblock());
  zero_sectors(disk->memory, {summary, 1});
  const CheckReport found = repair(disk->device());
  EXPECT_TRUE(mentions(found.text(), "summaries are damaged")) << found.text();
  disk->mount();
  EXPECT_NE(block_of(file, 0).extent, first);
  EXPECT_TRUE(disk->read(file) == text);
}

TEST_F(PackingRig, AClusterThatCannotBeUnpackedIsNotKeptAsUnverified) {
  const std::string text = compressible_text(random, 4 * kClusterSpan);
  const InodeNumber file = store("text", text);
  const Sector second = block_of(file, kClusterBlocks).extent.start;
  volume().close();
  zero_sectors(disk->memory, {second, 1});
  zero_sectors(disk->memory, pointer_to(volume(), owner_in_file(volume(), file, 1)).extent());
  repair(disk->device());
  disk->mount();
  const InodeNumber home = volume().names().lookup(kRootInode, "lost+found").value().inode;
  const InodeNumber kept =
      volume().names().lookup(home, Repairer::unverified_name(file)).value().inode;
  EXPECT_TRUE(disk->read(kept) ==
              std::string(text).replace(kClusterSpan, kClusterSpan, kClusterSpan, '\0'));
}

// A file of one cluster, whose first block has been overwritten, on a volume without twins.
class PartlyOverwritten : public PackingRig {
 protected:
  PartlyOverwritten() {
    TestSetup setup = setup_with(kZstd);
    setup.format.twins = false;
    start(setup);
    file = store("text", text);
  }

  void overwrite_first_block() {
    const std::string noise = random_text(random, kBlockBytes);
    disk->write(file, 0, noise);
    text.replace(0, noise.size(), noise);
  }
  void forward_cluster() {
    std::vector cluster{volume().relocator().find(owner_in_file(volume(), file, 0, 1)).value()};
    ASSERT_GT(maintenance::move_in_order(volume(), cluster, 0), 0U);
  }

  std::string text = compressible_text(random, kClusterSpan);
  InodeNumber file;
};

TEST_F(PartlyOverwritten, TheLostForwardOfAClusterIsNotGivenToABlockOfTheSameBirth) {
  overwrite_first_block();
  volume().snapshots().create({"kept"});
  forward_cluster();
  volume().close();
  zero_sectors(disk->memory, pointer_to(volume(), {TreeKind::kForwards}).extent());
  const CheckReport found = repair(disk->device());
  EXPECT_FALSE(found.has_losses()) << found.text();
  disk->mount();
  EXPECT_TRUE(disk->read(file) == text);
}

TEST_F(PartlyOverwritten, ASnapshotsLostNodeIsRebuiltFromTheSummaryOfAForwardedCluster) {
  const std::string before = text;
  volume().snapshots().create({"kept"});
  const Pointer node = pointer_to(volume(), owner_in_file(volume(), file, 1));
  const Sector summary =
      block_of(file, 0).extent.start - summary_sectors_for(512, volume().superblock());
  overwrite_first_block();
  forward_cluster();
  volume().close();
  zero_sectors(disk->memory, {summary, 1});  // as if that segment had been used again
  zero_sectors(disk->memory, node.extent());
  const CheckReport found = repair(disk->device());
  EXPECT_FALSE(found.has_losses()) << found.text();
  disk->mount();
  EXPECT_TRUE(read_tree(*disk, volume().snapshots().find("kept").root).at("text") == before);
}

class PackedOnAnArray : public MirrorRig, public testing::WithParamInterface<size_t> {};
INSTANTIATE_TEST_SUITE_P(Members, PackedOnAnArray, testing::Values(2, 4));

TEST_P(PackedOnAnArray, WhatOneMemberHasWrongIsHealed) {
  Random texts(1);
  const bool mirrored = GetParam() == 2;
  mirrored ? create_mirror(GetParam()) : create(GetParam());
  format_volume(*array, clock, {.seed = 1});
  const VolumeOptions options{.compression = kZstd, .seed = 1};
  volume.emplace(*array, clock, options);
  const InodeNumber file = volume->names().create(kRootInode, "text", {.mode = S_IFREG}).inode;
  const std::string text =
      compressible_text(texts, 3 * kClusterSpan) + random_text(texts, kClusterSpan + 700);
  volume->files().write(file, 0, text_bytes(text));
  volume->close();
  for (const uint64_t index : {20, 50, 64}) {
    const Extent extent = volume->files().map(file, {index}, 1).at(0).extent;
    if (mirrored) {
      drives[index / 10 % 2]->corrupt(place_on(index / 10 % 2, extent.start));
    } else {
      const auto [member, sector] = place_of(extent.start);
      drives[member]->corrupt(sector + (extent.start - array->map().start()) % kSectorsPerBlock);
    }
    volume.emplace(*array, clock, options);
    std::string read(text.size(), '\0');
    volume->files().read(file, 0, std::as_writable_bytes(std::span(read)));
    EXPECT_TRUE(read == text) << index;
    EXPECT_EQ(scrub_volume(*volume).text(), "");
    volume->close();
  }
  uint64_t repairs = 0;
  for (const auto& status : array->member_set().statuses()) {
    repairs += status.repaired_blocks;
  }
  EXPECT_GT(repairs, 0U);
}

// A scrub that finds the members at odds heals every block there, the sound ones too.
TEST_F(MirrorRig, HealingAClusterDoesNotSpreadDamageToItsNeighbourInASector) {
  Random texts(1);
  create_mirror(2);
  format_volume(*array, clock, {.seed = 1});
  volume.emplace(*array, clock, VolumeOptions{.compression = kZstd, .seed = 1});
  const InodeNumber file = volume->names().create(kRootInode, "text", {.mode = S_IFREG}).inode;
  files["text"] = compressible_text(texts, 2 * kClusterSpan, 0.02);
  volume->files().write(file, 0, text_bytes(files["text"]));
  volume->close();
  const auto location_of = [&](uint64_t index) {
    return Location::of(pointer_to(*volume, owner_in_file(*volume, file, 0, index)));
  };
  const Location first = location_of(0);
  const Location second = location_of(kClusterBlocks);
  ASSERT_TRUE(first.extent.widened_to(kBlockBytes).contains(second.start()));

  for (const size_t member : {0, 1}) {
    drives[member]->corrupt(place_on(member, second.start()));
    EXPECT_TRUE(heal_block(*array, first));
    ASSERT_TRUE(is_whole_on({drives[1 - member]})) << member;
    drives[1 - member]->corrupt(place_on(1 - member, first.extent.end() - 1));
    EXPECT_TRUE(heal_block(*array, second) && heal_block(*array, first));
    ASSERT_TRUE(is_whole_on_each()) << member;
  }
}

}  // namespace
}  // namespace tracklfs::test
