#include <sys/file.h>
#include <sys/mman.h>
#include <sys/statvfs.h>

#include <array>

#include "base/aligned_buffer.hpp"
#include "posix/posix_fixture.hpp"

namespace tracklfs::test {
namespace {

TEST_F(PosixTest, ATimeSetAfterAWriteIsTheOneKept) {
  for (const time_t seconds : {time_t{-2'000'000'000}, time_t{1}, time_t{10'000'000'000}}) {
    {
      const FileDescriptor file = create("file");
      ASSERT_EQ(write(file.get(), "data", 4), 4);
      const std::array<timespec, 2> times{{{seconds - 1, 1}, {seconds, 999'999'999}}};
      ASSERT_EQ(futimens(file.get(), times.data()), 0);
    }
    remount();
    EXPECT_EQ(status_of("file").st_atim.tv_sec, seconds - 1);
    EXPECT_EQ(status_of("file").st_mtim.tv_sec, seconds);
    EXPECT_EQ(status_of("file").st_mtim.tv_nsec, 999'999'999);
  }
}

TEST_F(PosixTest, ReadingMovesAnOldAccessTimeUnlessNoatime) {
  ASSERT_TRUE(passes("echo data >file; touch -a -d @1000 file"));
  remount("noatime");
  EXPECT_TRUE(passes("cat file; same $(stat -c %X file) 1000"));
  remount();
  EXPECT_TRUE(passes("cat file; (( $(stat -c %X file) > 1000 ))"));
}

TEST_F(PosixTest, StrictatimeSeesEveryOpenThatReads) {
  remount("strictatime");
  EXPECT_TRUE(passes(R"sh(
    head -c 8K /dev/zero >file
    for round in 1 2; do
      touch -a -d @1000 file .
      cat file >/dev/null
      ls
      (( $(stat -c %X file) > 1000 && $(stat -c %X .) > 1000 ))
    done)sh"));
}

TEST_F(PosixTest, TruncatingAnEmptyFileMovesItsTime) {
  EXPECT_TRUE(passes("touch -d @1000 file; : >file; (( $(stat -c %Y file) > 1000 ))"));
}

TEST_F(PosixTest, AnUnlinkedOpenFileWorksLikeAnyOther) {
  const FileDescriptor file = create("file");
  ASSERT_EQ(unlink(at("file").c_str()), 0);
  EXPECT_EQ(write(file.get(), "abcdef", 6), 6);
  EXPECT_EQ(ftruncate(file.get(), 3), 0);
  EXPECT_EQ(fchmod(file.get(), 0400), 0);
  EXPECT_EQ(fsync(file.get()), 0);
  struct stat status{};
  ASSERT_EQ(fstat(file.get(), &status), 0);
  EXPECT_EQ(status.st_nlink, 0);
  EXPECT_EQ(status.st_mode, S_IFREG | 0400);
  EXPECT_EQ(read_whole_file(fmt::format("/proc/self/fd/{}", file.get())), "abc");
}

TEST_F(PosixTest, ATemporaryFileSurvivesACrashOnlyIfItWasLinked) {
  const FileDescriptor dropped = FileDescriptor::try_open(mount_point, O_TMPFILE | O_RDWR);
  if (!dropped && errno == EOPNOTSUPP) {
    GTEST_SKIP() << "FUSE has O_TMPFILE since Linux 6.1";
  }
  const FileDescriptor kept = FileDescriptor::open(mount_point, O_TMPFILE | O_RDWR);
  ASSERT_EQ(write(dropped.get(), "dropped", 7), 7);
  ASSERT_EQ(write(kept.get(), "kept", 4), 4);
  const std::string path = fmt::format("/proc/self/fd/{}", kept.get());
  ASSERT_EQ(linkat(AT_FDCWD, path.c_str(), AT_FDCWD, at("name").c_str(), AT_SYMLINK_FOLLOW), 0);
  ASSERT_EQ(fsync(dropped.get()) + fsync(kept.get()), 0);
  crash_and_mount();
  EXPECT_TRUE(passes("same \"$(ls -A)\" name; same $(cat name) kept"));
}

TEST_F(PosixTest, ASparseCopyOfAFreshFileIsRightAndSmall) {
  EXPECT_TRUE(passes(R"sh(
    for megabyte in 0 17 900; do
      dd if=/dev/urandom of=file bs=64K count=1 seek=$((megabyte * 16)) conv=notrunc status=none
    done
    cp --sparse=always file copy
    for name in file copy; do (( $(du -k $name | cut -f1) >= 192 && $(du -k $name | cut -f1) < 256 )); done
    cmp -n 20M file copy
    cmp -i 899M file copy)sh"));
}

TEST_F(PosixTest, WhatAMappingHasJustWrittenIsNoHole) {
  static constexpr off_t kPage = 4096;
  static constexpr off_t kSize = 64 * kPage;
  const FileDescriptor file = create("file");
  ASSERT_EQ(ftruncate(file.get(), kSize), 0);
  void* mapping = mmap(nullptr, kSize, PROT_WRITE, MAP_SHARED, file.get(), 0);
  ASSERT_NE(mapping, MAP_FAILED);
  const auto touch = [&](off_t page) { static_cast<volatile char*>(mapping)[page * kPage] = 1; };
  touch(40);
  EXPECT_EQ(lseek(file.get(), 0, SEEK_DATA), 40 * kPage);
  touch(20);
  EXPECT_EQ(lseek(file.get(), 0, SEEK_DATA), 20 * kPage);
  for (off_t page = 21; page < 45; ++page) {
    touch(page);
  }
  EXPECT_EQ(lseek(file.get(), 20 * kPage, SEEK_HOLE), 45 * kPage);
  EXPECT_EQ(errno_of(lseek(file.get(), 45 * kPage, SEEK_DATA)), ENXIO);
  munmap(mapping, kSize);
}

TEST_F(PosixTest, FallocateAndSeekAgreeOnHolesAfterACrash) {
  std::string expected = seeded_text(1, 16 * kBlockBytes);
  write_whole_file(at("file"), expected);
  FileDescriptor file = create("file");
  ASSERT_EQ(fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 4000, 9000), 0);
  ASSERT_EQ(fallocate(file.get(), FALLOC_FL_ZERO_RANGE, 60'000, 10'000), 0);
  ASSERT_EQ(fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0x100000, 0x100000), 0);
  EXPECT_EQ(errno_of(fallocate(file.get(), FALLOC_FL_COLLAPSE_RANGE, 0, 4096)), EOPNOTSUPP);
  ASSERT_EQ(fallocate(file.get(), 0, 70'000, 10'000), 0);
  ASSERT_EQ(fsync(file.get()), 0);
  crash_and_mount();

  expected.replace(4000, 9000, 9000, '\0').replace(60'000, 20'000, 20'000, '\0');
  EXPECT_EQ(read_whole_file(at("file")), expected);
  EXPECT_GE(status_of("file").st_blocks * kSectorBytes, kMiB);
  file = create("file");
  EXPECT_EQ(lseek(file.get(), 0, SEEK_HOLE), 4096);
  EXPECT_EQ(lseek(file.get(), 4096, SEEK_DATA), 12288);
  EXPECT_EQ(errno_of(lseek(file.get(), 80'000, SEEK_DATA)), ENXIO);
  EXPECT_EQ(errno_of(lseek(file.get(), -1, SEEK_HOLE)), ENXIO);
}

TEST_F(PosixTest, CopyFileRangeCopiesUpToTheEndOfTheSource) {
  const std::string text = seeded_text(2, 3 * kMiB + 5);
  write_whole_file(at("from"), text);
  off_t from = 7;
  off_t to = 3;
  EXPECT_EQ(copy_file_range(create("from").get(), &from, create("to").get(), &to, kGiB, 0),
            text.size() - 7);
  remount();
  EXPECT_TRUE(read_whole_file(at("to")) == std::string(3, '\0') + text.substr(7));
}

TEST_F(PosixTest, AFileCanBeAsLongAsAnOffsetAllows) {
  ASSERT_EQ(pwrite(create("file").get(), "a", 1, 16 * kTiB), 1);
  ASSERT_EQ(pwrite(create("file", O_SYNC).get(), "z", 1, off_t{1} << 62), 1);
  crash_and_mount();
  char byte = 0;
  EXPECT_EQ(pread(create("file").get(), &byte, 1, off_t{1} << 62), 1);
  EXPECT_EQ(byte, 'z');
  EXPECT_EQ(lseek(create("file").get(), 0, SEEK_DATA), 16 * kTiB);
  EXPECT_EQ(ftruncate(create("file").get(), INT64_MAX), 0);
}

TEST_F(PosixTest, SynchronousDirectAndMappedWritesSurviveACrash) {
  const std::string text = seeded_text(3, 2 * kMiB);
  AlignedBuffer buffer(text.size());
  copy_bytes(buffer.bytes(), text_bytes(text));
  ASSERT_EQ(write(create("sync", O_SYNC).get(), text.data(), text.size()), text.size());
  ASSERT_EQ(write(create("direct", O_DIRECT | O_DSYNC).get(), buffer.bytes().data(), text.size()),
            text.size());
  ASSERT_EQ(ftruncate(create("mapped").get(), text.size()), 0);
  void* mapping = mmap(nullptr, text.size(), PROT_WRITE, MAP_SHARED, create("mapped").get(), 0);
  ASSERT_NE(mapping, MAP_FAILED);
  std::memcpy(mapping, text.data(), text.size());
  EXPECT_EQ(msync(mapping, text.size(), MS_SYNC), 0);
  munmap(mapping, text.size());
  crash_and_mount();
  for (const char* name : {"sync", "direct", "mapped"}) {
    EXPECT_TRUE(read_whole_file(at(name)) == text) << name;
  }
}

TEST_F(PosixTest, LocksExcludeOtherOpens) {
  const FileDescriptor holder = create("file");
  struct flock range{};
  range.l_type = F_WRLCK;
  ASSERT_EQ(flock(holder.get(), LOCK_EX) + fcntl(holder.get(), F_OFD_SETLK, &range), 0);
  EXPECT_EQ(errno_of(flock(create("file").get(), LOCK_EX | LOCK_NB)), EAGAIN);
  EXPECT_EQ(errno_of(fcntl(create("file").get(), F_OFD_SETLK, &range)), EAGAIN);
}

TEST_F(PosixTest, SpaceIsBackAsSoonAsAFullVolumesFileIsDeleted) {
  struct statvfs space{};
  ASSERT_EQ(statvfs(mount_point.c_str(), &space), 0);
  const auto most = static_cast<off_t>(space.f_bavail * space.f_frsize / 10 * 9);
  for (int round = 0; round < 50; ++round) {
    ASSERT_EQ(errno_of(fallocate(create("file").get(), 0, 0, most)), 0) << round;
    ASSERT_EQ(unlink(at("file").c_str()), 0);
  }
}

}  // namespace
}  // namespace tracklfs::test
