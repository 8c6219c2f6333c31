// Undoing and retrying, on the store itself.
#include "lfs/log/checksums.hpp"
#include "lfs/tables/contents.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/tables/owner.hpp"
#include "test_volume.hpp"

namespace tracklfs::test {
namespace {

template <typename Phase>
concept MayKeep = requires(Phase& tx) { tx.keep(); };
template <typename Phase>
concept MayChange = requires(Phase& tx) { tx.edit_totals(); };
static_assert(MayKeep<Irreversible> && !MayKeep<Transaction>);
static_assert(MayChange<Transaction> && !MayChange<const Transaction>);

// A file of several index nodes, none of whose blocks is in memory.
class Transactions : public testing::Test {
 protected:
  static constexpr uint64_t kFileBlocks = 600;

  Transactions() {
    disk.write(file, 0, contents);
    disk.remount();
    disk->inodes().stat(file);
  }

  Store& store() { return disk.parts().store; }

  // All that a transaction can change, but for the bytes of blocks.
  auto snapshot() {
    return store().transact([](const Transaction& tx) {
      return std::tuple(std::string(as_text(bytes_of(tx.state()))), tx.dirty().count(),
                        tx.usage_changes().size());
    });
  }

  void add_link(Transaction& tx) const { ++InodeTable(tx).edit(file).links; }
  uint32_t links() { return disk->inodes().stat(file).links; }
  void read_block(const Transaction& tx, uint64_t index) const {
    load_block(tx, InodeReader(tx).get(file), {index});
  }

  TestVolume disk;
  Random random{1};
  const std::string contents = random_text(random, kFileBlocks* kBlockBytes);
  const InodeNumber file = disk.create("file");
};

TEST_F(Transactions, AnErrorTakesBackEveryKindOfChange) {
  const auto before = snapshot();
  EXPECT_EQ(error_from([&] {
              store().transact([&](Transaction& tx) {
                InodeTable(tx).allocate(choose_free_inode(tx)).mode = S_IFREG;
                Inode& inode = InodeTable(tx).edit(file);
                ContentsWriter writer(tx, inode);
                writer.resize(kBlockBytes + 1);
                inode.size = kGiB;
                writer.put({100'000}, std::make_shared<Block>());
                fail(EPERM);
              });
            }),
            EPERM);
  EXPECT_EQ(snapshot(), before);
  EXPECT_TRUE(disk.read(file) == contents);
}

TEST_F(Transactions, AMissRunsTheBodyAgainOnTheStateItBeganWith) {
  unsigned runs = 0;
  store().transact([&](Transaction& tx) {
    ++runs;
    EXPECT_EQ(tx.dirty().count(), 0U);
    add_link(tx);
    read_block(tx, 0);
    read_block(tx, kFileBlocks - 1);
  });
  EXPECT_EQ(runs, 5U);  // each block misses at its index node, and then itself
  EXPECT_EQ(links(), 2U);
}

TEST_F(Transactions, WhatWasKeptSurvivesAMissAndAnError) {
  unsigned runs = 0;
  EXPECT_EQ(error_from([&] {
              store().transact([&](Irreversible& tx) {
                if (++runs == 1) {
                  add_link(tx);
                  tx.keep();
                }
                add_link(tx);
                read_block(tx, 0);
                fail(EPERM);
              });
            }),
            EPERM);
  EXPECT_EQ(runs, 3U);
  EXPECT_EQ(links(), 2U);
}

TEST_F(Transactions, ADamagedBlockEndsTheRetriesWithEio) {
  const Owner owner{TreeKind::kContents, file, disk->inodes().stat(file).incarnation};
  disk.memory.poke(byte_offset(disk->relocator().find(owner).value().location.start()), Block{});
  disk.parts().reader.forget(disk.device().info().whole());
  const auto before = snapshot();
  unsigned runs = 0;
  EXPECT_EQ(error_from([&] {
              store().transact([&](Transaction& tx) {
                ++runs;
                add_link(tx);
                read_block(tx, 0);
              });
            }),
            EIO);
  EXPECT_EQ(runs, 2U);
  EXPECT_EQ(snapshot(), before);
}

TEST_F(Transactions, ADirtyBlockRemembersTheStoredOneThatItReplaces) {
  const Owner owner{TreeKind::kContents, file, disk->inodes().stat(file).incarnation};
  const Pointer stored = disk->relocator().find(owner).value().pointer;
  for (const char* text : {"once", "twice"}) {
    disk.write(file, 0, text);
    EXPECT_EQ(store().transact([&](const Transaction& tx) {
      return tx.dirty().at(find_pointer(tx, tx.live(), owner)).replaced;
    }),
              stored);
  }
}

TEST_F(Transactions, AViewOfOlderRootsShowsTheFilesAsTheyWere) {
  const CheckpointRecord earlier =
      store().transact([](const Transaction& tx) { return tx.state(); });
  disk->inodes().change(file, {.size = 1});
  store().transact([&](const Transaction& tx) {
    const View view{earlier.inode_table, earlier.inode_bitmap, earlier.orphans};
    EXPECT_EQ(InodeReader(tx, view).get(file).size, contents.size());
    EXPECT_EQ(InodeReader(tx).get(file).size, 1U);
  });
}

TEST_F(Transactions, AChangeToALentBlockGoesToACopyAndVoidsItsChecksum) {
  store().transact([&](Transaction& tx) { add_link(tx); });
  std::vector<DirtyBlocks::Loan> loans;
  store().transact([&](Irreversible& tx) {
    tx.edit_dirty().lend(TreeReader(tx, tx.live().inode_table).find({0}), loans);
  });
  ASSERT_EQ(loans.size(), 1U);
  const Block lent = *loans[0].block;
  store().transact([&](Transaction& tx) { add_link(tx); });
  EXPECT_EQ(*loans[0].block, lent);
  store().transact([&](Irreversible& tx) {
    tx.edit_dirty().take_back(loans);
    EXPECT_FALSE(tx.dirty().at(loans[0].name).checksum);
  });
  disk.remount();
  EXPECT_EQ(links(), 3U);
}

TEST_F(Transactions, ChecksumsAreComputedAheadForAllBlocksButParents) {
  const auto is_known = [&](unsigned level) {
    return store().transact([&](const Transaction& tx) {
      const Pointer pointer = TreeReader(tx, InodeReader(tx).get(file).contents).find({0}, level);
      return tx.dirty().at(pointer).checksum.has_value();
    });
  };
  disk.write(file, 0, "new");
  checksum_dirty_data(store());
  checksum_dirty_metadata(store());
  EXPECT_TRUE(is_known(0));
  EXPECT_FALSE(is_known(1));
  disk->relocator().place_data(file);
  checksum_dirty_metadata(store());
  EXPECT_TRUE(is_known(1));
  disk.write(file, kBlockBytes, "newer");
  EXPECT_FALSE(is_known(1));
  disk.remount();
  EXPECT_EQ(disk.read(file, 0, 3) + disk.read(file, kBlockBytes, 5), "newnewer");
}

TEST_F(Transactions, AWriteAsksToDropPrivilegesOnlyWhereThereAreSome) {
  const auto asks = [&] {
    unsigned count = 0;
    disk->files().write(file, 0, text_bytes(contents), Files::Shortage::kWritePart,
                        [&] { ++count; });
    return count;
  };
  disk->inodes().change(file, {.xattrs = {{"security.selinux", "label"}}});
  EXPECT_EQ(asks(), 0U);
  for (const uint32_t bit : {S_ISUID, S_ISGID}) {
    disk->inodes().change(file, {.permissions = bit | 0755});
    EXPECT_EQ(asks(), 1U);
  }
  disk->inodes().change(file, {.permissions = 0755, .xattrs = {{"security.capability", "x"}}});
  EXPECT_EQ(asks(), 1U);
}

TEST(Checkpoints, AreCountedByTheirReason) {
  TestVolume disk({.device_bytes = 64 * kMiB});
  EXPECT_EQ(disk->checkpoints_for(CheckpointReason::kMount), 1U);
  for (unsigned index = 0; index < 2000; ++index) {
    disk.create("file", S_IFREG, disk.create(std::to_string(index), S_IFDIR));
  }
  EXPECT_GT(disk->checkpoints_for(CheckpointReason::kMemory), 0U);
  EXPECT_EQ(disk->checkpoints_for(CheckpointReason::kClose), 0U);
  disk->close();
  EXPECT_EQ(disk->checkpoints_for(CheckpointReason::kClose), 1U);
}

}  // namespace
}  // namespace tracklfs::test
