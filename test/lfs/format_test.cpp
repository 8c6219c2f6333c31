#include "lfs/format/checksum.hpp"
#include "lfs/format/summary.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/tables/owner.hpp"
#include "test_volume.hpp"

namespace tracklfs::test {
namespace {

TEST(Format, ASummaryPlacesEachBlockByTheLengthsBeforeIt) {
  const Superblock super{.write_unit_bytes = kSectorBytes, .identity = 7};
  const Extent room{Sector{1000}, 64};
  Summary summary{.partial = {room.start, 24}, .summary_sectors = 1, .segment = room};
  for (const uint64_t sectors : {8, 3, 8}) {
    summary.add({.tree = TreeKind::kContents}, sectors);
  }
  Block bytes;
  write_summary(summary, super, bytes);
  const std::optional<Summary> parsed = parse_summary(bytes, room, super);
  ASSERT_TRUE(parsed);
  EXPECT_EQ(parsed->entries.back().extent, (Extent{Sector{1012}, 8}));

  summary.add({.tree = TreeKind::kContents}, 8);
  write_summary(summary, super, bytes);
  EXPECT_FALSE(parse_summary(bytes, room, super));
}

TEST(Format, APointerWithAWrongLengthGivesEioAndFreesNoOtherBlock) {
  for (const uint8_t sectors : std::array<uint8_t, 3>{0, 7, 200}) {
    TestVolume disk;
    const InodeNumber forged = disk.create("forged");
    disk.write(forged, 0, std::string(kBlockBytes, 'f'));
    disk.write(disk.create("neighbour"), 0, std::string(40 * kBlockBytes, 'n'));
    disk.remount();
    const Owner owner{TreeKind::kContents, forged, disk->inodes().stat(forged).incarnation};
    disk.parts().store.transact([&](Transaction& tx) {
      tx.change(edit_root(tx, owner).value().entries().pointer(0)).stored_sectors = sectors;
    });
    EXPECT_EQ(error_from([&] { disk.read(forged); }), EIO);

    const uint64_t live_sectors = disk.totals().live_sectors;
    disk->inodes().change(forged, {.size = 0});
    EXPECT_EQ(disk.totals().live_sectors, live_sectors);
  }
}

TEST(Format, AWritableMountMendsASuperblockThatWasTornWhileItsFeaturesChanged) {
  for (const bool keeps_first_sector : {false, true}) {
    TestVolume disk;
    disk->close();
    Superblock changed = disk->superblock();
    changed.compatible_features = 0x80;
    set_checksum(std::as_writable_bytes(std::span(&changed, 1)));
    disk.memory.poke(byte_offset(kSuperblockSectors[1]), bytes_of(changed));
    const uint64_t written = keeps_first_sector ? kBlockBytes - kSectorBytes : 0;
    disk.memory.poke(written, bytes_of(changed).subspan(written, kSectorBytes));

    load_superblock(disk.memory, false);
    EXPECT_FALSE(read_superblocks(disk.memory)[0]);
    disk.mount();
    EXPECT_EQ(read_superblocks(disk.memory)[0].value().compatible_features, 0x80U);
    EXPECT_EQ(disk->shape().compatible_features, 0x80U);
  }
}

TEST(Format, AnIntactSuperblockIsNeverTakenForATornOne) {
  TestVolume disk;
  EXPECT_FALSE(is_torn_copy(bytes_of(disk->superblock()), disk->superblock()));
}

TEST(Format, AWritableMountLeavesAFirstSuperblockThatSomethingElseHasOverwritten) {
  TestVolume disk;
  disk->close();
  disk.memory.poke(1024, text_bytes(std::string(1024, 'x')));  // where ext4 has its superblock
  EXPECT_EQ(error_from([&] { disk.mount(); }), EUCLEAN);
  EXPECT_FALSE(read_superblocks(disk.memory)[0]);
}

}  // namespace
}  // namespace tracklfs::test
