// Files and directories that outgrow one block and one level of index nodes.
#include <fmt/format.h>

#include <set>

#include "lfs/test_volume.hpp"

namespace tracklfs::test {
namespace {

std::string numbered_name(uint64_t number) {
  return fmt::format("{:-<40}", number);
}

TEST(Directory, AListingNeitherSkipsNorRepeatsWhileBucketsSplitAndMerge) {
  static constexpr uint64_t kSteady = 1000;
  static constexpr uint64_t kBatch = 100;
  TestVolume disk;
  for (uint64_t number = 0; number < kSteady; ++number) {
    disk.create(numbered_name(number));
  }
  std::set<std::string> listed;
  uint64_t end = kSteady;
  for (uint64_t cookie = 0, round = 0;; ++round) {
    const std::vector<DirectoryEntry> entries = disk->names().list(kRootInode, cookie, 7);
    if (entries.empty()) {
      break;
    }
    for (const DirectoryEntry& entry : entries) {
      ASSERT_TRUE(listed.insert(entry.name).second) << entry.name;
    }
    cookie = entries.back().cookie;
    const bool growing = round / 50 % 2 == 0;
    for (uint64_t step = 0; step < kBatch; ++step) {
      if (growing) {
        disk.create(numbered_name(end++));
      } else {
        disk->names().unlink(kRootInode, numbered_name(--end));
      }
    }
  }
  for (uint64_t number = 0; number < kSteady; ++number) {
    EXPECT_TRUE(listed.contains(numbered_name(number))) << number;
  }
}

TEST(Directory, ShrinksAsItsEntriesGo) {
  TestVolume disk;
  for (uint64_t number = 0; number < 5000; ++number) {
    disk.create(numbered_name(number));
  }
  EXPECT_GT(disk->inodes().stat(kRootInode).blocks, 68U);
  for (uint64_t number = 1; number < 5000; ++number) {
    disk->names().unlink(kRootInode, numbered_name(number));
  }
  EXPECT_EQ(disk->inodes().stat(kRootInode).blocks, 2U);  // a bucket and an index node
  disk.remount();
  EXPECT_TRUE(disk->names().lookup(kRootInode, numbered_name(0)));
}

TEST(TinyFile, TakesOverwritesWithoutABlockAfterItIsExtended) {
  TestVolume disk;
  const InodeNumber file = disk.create("tiny");
  disk.write(file, 0, "before");
  disk->inodes().change(file, {.size = kMiB});
  const uint64_t available = disk->space().available_blocks;
  disk.write(file, 0, "after!");
  EXPECT_EQ(disk->space().available_blocks, available);
  disk->syncer().sync_file(file);
  disk.mount();
  EXPECT_EQ(disk.read(file, 0, 7), std::string("after!\0", 7));
}

TEST(SparseFile, HoldsBytesAtEveryDepthAndGivesBackEachLevelWhenCut) {
  TestVolume disk;
  const InodeNumber file = disk.create("sparse");
  const auto offset_of = [](unsigned bit) { return (uint64_t{1} << bit) - 2; };
  for (unsigned bit = 14; bit < 63; ++bit) {
    disk.write(file, offset_of(bit), fmt::format("{:4}", bit));
  }
  disk->syncer().sync_file(file);
  disk.mount();
  for (unsigned bit = 62; bit >= 14; --bit) {
    ASSERT_EQ(disk.read(file, offset_of(bit), 4), fmt::format("{:4}", bit));
    const uint64_t hole = offset_of(bit) - 4100;
    EXPECT_EQ(disk->files().seek_data(file, hole), (uint64_t{1} << bit) - kBlockBytes);
    disk->inodes().change(file, {.size = hole});
    EXPECT_EQ(disk->files().seek_data(file, hole - 1), std::nullopt);
  }
  EXPECT_EQ(disk->inodes().stat(file).blocks, 0U);
  EXPECT_EQ(disk.totals().data_blocks, 0U);
}

TEST(SparseFile, EndsAtTheLargestOffset) {
  TestVolume disk;
  const InodeNumber file = disk.create("longest");
  EXPECT_EQ(disk.write(file, kMaxFileBytes - 2, "abc"), 2U);
  EXPECT_EQ(error_from([&] { disk.write(file, kMaxFileBytes, "c"); }), EFBIG);
  disk.remount();
  EXPECT_EQ(disk.read(file, kMaxFileBytes - 2, 10), "ab");
}

}  // namespace
}  // namespace tracklfs::test
