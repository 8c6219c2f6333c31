#include "lfs/test_volume.hpp"

namespace tracklfs::test {
namespace {

TEST(Remount, ForWritingWakesTheDutiesThatSleptMeanwhile) {
  using namespace std::chrono_literals;
  TestVolume disk;
  const InodeNumber file = disk.create("file");
  disk->set_read_only(true);
  Signal& commit = disk.parts().signals.commit;
  commit.wait(0s);

  disk->set_read_only(false);
  disk.write(file, 0, "to be committed");
  const auto began = std::chrono::steady_clock::now();
  commit.wait(20s);
  EXPECT_LT(std::chrono::steady_clock::now() - began, 20s);
}

TEST(Remount, ForWritingFreesTheOrphansThatNobodyHolds) {
  TestVolume disk;
  const uint64_t empty = disk->space().available_blocks;
  const auto make_orphan = [&] {
    const InodeNumber file = disk->names().create_unnamed(kRootInode, {S_IFREG | 0644}).inode;
    disk.write(file, 0, std::string(kMiB, 'x'));
    return file;
  };
  make_orphan();
  disk->syncer().sync_all();
  disk.setup.volume.read_only = true;
  disk.mount();
  ASSERT_TRUE(disk->inodes().has_orphans());
  disk->set_read_only(false);
  disk.catch_up();
  EXPECT_EQ(disk->space().available_blocks, empty);

  const InodeNumber held = make_orphan();
  const InodeNumber closed = make_orphan();
  disk->set_read_only(true);
  disk->inodes().forget(closed, 1);
  disk->set_read_only(false);
  EXPECT_EQ(disk.read(held).size(), kMiB);
  EXPECT_EQ(error_from([&] { disk->inodes().stat(closed); }), ESTALE);
}

TEST(Remount, ThatCannotWriteItsCheckpointKeepsFailingAndSoDoesClosing) {
  TestVolume disk;
  disk.create("file");
  disk->health().fail("a write failed");
  EXPECT_EQ(error_from([&] { disk->set_read_only(true); }), EIO);
  EXPECT_EQ(error_from([&] { disk->set_read_only(true); }), EIO);
  EXPECT_EQ(error_from([&] { disk->close(); }), EIO);
}

}  // namespace
}  // namespace tracklfs::test
