// mklfs leaves nothing from which another file system's checker could rebuild that over the volume.
#include <sys/stat.h>
#include <unistd.h>

#include "support/mount_fixture.hpp"

namespace tracklfs::test {
namespace {

class OldSuperblocks : public MountFixture {
 protected:
  void SetUp() override {}

  void run(const std::string& script) const { ASSERT_TRUE(succeeds(shell(script))) << script; }

  // The sectors of a sparse image that have `magic` at `offset`.
  size_t sectors_with(std::string_view magic, size_t offset) const {
    const FileDescriptor file = FileDescriptor::open(image, O_RDONLY);
    std::string data(64 * kKiB, '\0');
    size_t count = 0;
    for (off_t next = 0; (next = lseek(file.get(), next, SEEK_DATA)) >= 0;
         next += std::ssize(data)) {
      const auto got = static_cast<size_t>(pread(file.get(), data.data(), data.size(), next));
      for (size_t sector = 0; sector < got; sector += kSectorBytes) {
        count += data.compare(sector + offset, magic.size(), magic) == 0 ? 1 : 0;
      }
    }
    return count;
  }

  void expect_erased(const std::string& making, std::string_view magic, size_t offset,
                     const std::string& formatting = "mklfs -f $IMAGE") const {
    SCOPED_TRACE(making);
    run("rm -f $IMAGE; " + making);
    EXPECT_GT(sectors_with(magic, offset), 0U);
    run(formatting);
    EXPECT_EQ(sectors_with(magic, offset), 0U);
  }

  void expect_ext_erased(const std::string& making,
                         const std::string& formatting = "mklfs -f $IMAGE") const {
    expect_erased(making, "\x53\xef", 0x38, formatting);
  }
};

TEST_F(OldSuperblocks, E2fsckFindsNothingToRestore) {
  REQUIRE(installed({"mkfs.ext4"}));
  run("truncate -s 64M $IMAGE; mkfs.ext4 -q $IMAGE; mklfs -f $IMAGE; cksum $IMAGE >sum");
  EXPECT_TRUE(exits_with(8, shell("e2fsck -y $IMAGE")));
  run("cksum $IMAGE | cmp - sum");
}

TEST_F(OldSuperblocks, OfExtGoWhateverItsGroups) {
  REQUIRE(installed({"mke2fs"}));
  for (const char* options :
       {"-t ext2 -b 1024 $IMAGE 100M", "-t ext3 -J size=2 -b 2048 $IMAGE 400M",
        "-t ext2 -b 4096 $IMAGE 1G", "-t ext2 -b 8192 $IMAGE 2G", "-t ext2 -b 65536 $IMAGE 17G",
        "-t ext2 -b 4096 -g 2048 $IMAGE 100M",
        "-t ext2 -b 1024 -O ^sparse_super,^resize_inode $IMAGE 100M",
        "-t ext4 -b 1024 -O sparse_super2,^has_journal $IMAGE 100M",
        "-t ext4 -b 4096 -C 8192 -O bigalloc,^has_journal $IMAGE 1G"}) {
    expect_ext_erased(fmt::format("mke2fs -qF -N 1024 {}", options));
  }
}

TEST_F(OldSuperblocks, OfExtGoWithoutTheFirstOneOrInsideAPartition) {
  REQUIRE(installed({"mke2fs", "sfdisk"}));
  expect_ext_erased(
      "mke2fs -q -t ext2 -b 1024 -O ^sparse_super,^resize_inode $IMAGE 100M;"
      "dd if=/dev/zero of=$IMAGE bs=1M count=1 conv=notrunc",
      "mklfs $IMAGE");
  expect_ext_erased(
      "truncate -s 100M $IMAGE; echo start=10240 | sfdisk -q $IMAGE;"
      "mke2fs -qF -t ext2 -E offset=$((10240 * 512)) $IMAGE 90M");
}

TEST_F(OldSuperblocks, GoFromAnArraysMembersNewAndRebuilt) {
  REQUIRE(installed({"mke2fs"}));
  const std::string making = "mke2fs -q -t ext2 -b 1024 $IMAGE 32M";
  expect_ext_erased(making, "mklfs -f --size 32M --raid5 a,b,$IMAGE");
  expect_ext_erased(making, "lfsctl rebuild a,b --onto $IMAGE --force");
}

TEST_F(OldSuperblocks, OfXfsGo) {
  REQUIRE(installed({"mkfs.xfs"}));
  expect_erased("truncate -s 600M $IMAGE; mkfs.xfs -q -d agcount=7 $IMAGE; wipefs -aq $IMAGE",
                "XFSB", 0);
  expect_erased(
      "truncate -s 401M $IMAGE; mkfs.xfs -q $IMAGE; dd if=/dev/zero of=$IMAGE count=8 conv=notrunc",
      "XFSB", 0);
}

TEST_F(OldSuperblocks, OfBtrfsNtfsF2fsNilfsAndGptGo) {
  REQUIRE(installed({"mkfs.btrfs", "mkntfs", "mkfs.f2fs", "mkfs.nilfs2", "sfdisk"}));
  expect_erased("truncate -s 257G $IMAGE; mkfs.btrfs -q $IMAGE", "_BHRfS_M", 0x40);
  expect_erased("truncate -s 32M $IMAGE; mkntfs -qQF $IMAGE; truncate -s 64M $IMAGE", "NTFS    ",
                3);
  expect_erased("truncate -s 64M $IMAGE; mkfs.f2fs -q $IMAGE", "\x10\x20\xf5\xf2", 0);
  expect_erased("truncate -s 160M $IMAGE; mkfs.nilfs2 -q $IMAGE",
                std::string_view("\2\0\0\0\0\0\x34\x34", 8), 0);
  expect_erased("truncate -s 32M $IMAGE; echo label:gpt | sfdisk -q $IMAGE", "EFI PART", 0);
}

// ZFS keeps two labels in the last 512 KiB, and md its superblock in the last 128 KiB.
TEST_F(OldSuperblocks, WhateverLiesAtEitherEndGoes) {
  expect_erased(
      "head -c 1M <(yes old) >ends; cp ends $IMAGE; truncate -s 31232K $IMAGE; cat ends >>$IMAGE",
      "old\n", 0);
}

TEST_F(OldSuperblocks, LookingForThemLeavesAHugeImageSparse) {
  run("truncate -s 1T $IMAGE; mklfs --segment-size 64M $IMAGE");
  run("mklfs --segment-size 64M --size 1T fresh");
  const auto stored_bytes = [](const std::string& path) {
    struct stat status{};
    stat(path.c_str(), &status);
    return status.st_blocks * kSectorBytes;
  };
  EXPECT_LT(stored_bytes(image), stored_bytes(scratch / "fresh") + 128 * kKiB);
}

}  // namespace
}  // namespace tracklfs::test
