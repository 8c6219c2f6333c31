// What programs see when the volume is full, through the kernel's cache and around it.
#include <gmock/gmock.h>
#include <sys/xattr.h>

#include <thread>

#include "posix/full_fixture.hpp"

namespace tracklfs::test {
namespace {

ssize_t write_at(const FileDescriptor& file, off_t offset, std::string_view text) {
  return pwrite(file.get(), text.data(), text.size(), offset);
}

TEST_F(NoSpaceTest, ARefusedWriteLeavesTheOldContents) {
  const std::string old = "seventeen bytes!\n";
  write_whole_file(at("file"), old);
  const FileDescriptor file = create("file");
  fill();
  for (const bool cached : {true, false}) {
    for (const auto& [offset, size] : {std::pair(0, 800), {0, 4096}, {0, 10'000}, {5, 4091}}) {
      ASSERT_EQ(read_whole_file(at("file")), old);
      ASSERT_EQ(cached ? 0 : posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED), 0);
      ASSERT_EQ(errno_of(write_at(file, offset, std::string(size, 'x'))), ENOSPC);
      ASSERT_EQ(read_whole_file(at("file")), old) << size;
    }
  }
}

TEST_F(NoSpaceTest, AShortWriteShowsNothingBeyondItsCount) {
  const std::string text = seeded_text(1, 7 * kBlockBytes + 100);
  const FileDescriptor file = create("file");
  ASSERT_EQ(ftruncate(file.get(), 8 * kBlockBytes), 0);
  std::string expected = read_whole_file(at("file"));
  fill(2);
  const ssize_t written = write_at(file, 0, text);
  ASSERT_GT(written, 0);
  ASSERT_LT(written, text.size());
  EXPECT_TRUE(read_whole_file(at("file")) == expected.replace(0, written, text, 0, written));
}

TEST_F(NoSpaceTest, MoreRefusedWritersThanThreadsAllGetTheirAnswer) {
  std::vector<FileDescriptor> files;
  for (int number = 0; number < 100; ++number) {
    files.push_back(create(std::to_string(number)));
    ASSERT_EQ(ftruncate(files.back().get(), 2 * kBlockBytes), 0);
  }
  fill();
  std::vector<std::jthread> writers;
  for (const FileDescriptor& file : files) {
    writers.emplace_back([&file] {
      for (int round = 0; round < 3; ++round) {
        EXPECT_EQ(errno_of(write_at(file, 0, std::string(6000, 'x'))), ENOSPC);
        std::string seen(6000, '?');
        EXPECT_EQ(pread(file.get(), seen.data(), seen.size(), 0), seen.size());
        EXPECT_TRUE(seen == std::string(6000, '\0'));
      }
    });
  }
}

TEST_F(NoSpaceTest, WriteBackGoesOnPastARefusedPage) {
  const std::string hole(kBlockBytes, '\0');
  const std::string fresh(kBlockBytes, 'n');
  {
    const FileDescriptor file = create("file");
    ASSERT_EQ(write_at(file, kBlockBytes, std::string(kBlockBytes, 'o')), kBlockBytes);
    fill();
    const Mapping mapping(file, 2 * kBlockBytes);
    mapping.store(0, fresh + fresh);
    EXPECT_EQ(mapping.sync(), ENOSPC);
    ASSERT_EQ(truncate(at("filler").c_str(), 0), 0);
    EXPECT_EQ(mapping.sync(), ENOSPC);
    EXPECT_TRUE(mapping.load(2 * kBlockBytes) == hole + fresh);
    EXPECT_EQ(mapping.sync(), 0);
  }
  remount();
  EXPECT_TRUE(read_whole_file(at("file")) == hole + fresh);
}

TEST_F(NoSpaceTest, AMappingOverwritesBytesThatLiveInTheInode) {
  write_whole_file(at("file"), "old");
  ASSERT_EQ(truncate(at("file").c_str(), 2 * kBlockBytes), 0);
  fill();
  {
    const Mapping mapping(create("file"), 2 * kBlockBytes);
    mapping.store(0, std::string("new").append(kBlockBytes, '\0'));
    EXPECT_EQ(mapping.sync(), 0);
  }
  remount();
  EXPECT_EQ(read_whole_file(at("file")).substr(0, 3), "new");
}

TEST_F(NoSpaceTest, ALostStoreReachesFsyncTheLogAndHealth) {
  ASSERT_EQ(ftruncate(create("file").get(), kMiB), 0);
  fill(128);
  {
    const Mapping mapping(create("file"), kMiB);
    mapping.store(0, seeded_text(2, kMiB));
  }
  const FileDescriptor file = create("file");
  EXPECT_EQ(errno_of(fsync(file.get())), ENOSPC);
  EXPECT_THAT(daemon().result().errors,
              testing::HasSubstr("/file: data written through a mapping"));
  EXPECT_TRUE(passes("refuses 'through mappings and lost' lfsctl health $MNT"));
}

TEST_F(NoSpaceTest, StoringAgainMakesUpForALoss) {
  ASSERT_EQ(ftruncate(create("file").get(), 5000), 0);
  fill();
  const std::string text = seeded_text(3, 5000);
  {
    const Mapping mapping(create("file"), text.size());
    mapping.store(0, text);
    ASSERT_EQ(mapping.sync(), ENOSPC);
    ASSERT_EQ(truncate(at("filler").c_str(), 0), 0);
    mapping.store(0, text);
    EXPECT_EQ(mapping.sync(), 0);
  }
  crash_and_mount();
  EXPECT_TRUE(read_whole_file(at("file")) == text);
}

TEST_F(NoSpaceTest, DirectWritesEndInEnospc) {
  create("file");
  fill(700);
  EXPECT_TRUE(passes(R"sh(
    refuses 'No space left' dd if=/dev/zero of=file bs=1M oflag=direct
    same $(stat -c %s file) 2097152
    truncate -s 3M file
    refuses 'No space left' dd if=/dev/urandom of=file bs=1M seek=2 oflag=direct conv=notrunc
    cmp -n 3M file /dev/zero
    dd if=/dev/urandom of=file bs=1M count=2 oflag=direct conv=notrunc)sh"));
}

TEST_F(NoSpaceTest, AttributesCanBeRemovedAndReplaced) {
  const std::string path = at("file");
  const auto name = [](int number) { return fmt::format("user.{}", number); };
  const auto set = [&](int number, char letter) {
    const std::string value(5000, letter);
    return errno_of(setxattr(path.c_str(), name(number).c_str(), value.data(), value.size(), 0));
  };
  create("file");
  for (int number = 0; number < 4; ++number) {
    ASSERT_EQ(set(number, 'a'), 0);
  }
  for (int number = 0; number < 4; ++number) {
    fill();
    remount();
    ASSERT_EQ(errno_of(removexattr(path.c_str(), name(number).c_str())), 0) << number;
    if (number == 0) {
      fill();
      remount();
      ASSERT_EQ(set(3, 'b'), 0);
    }
  }
  EXPECT_EQ(status_of("file").st_blocks, 0);
}

TEST_F(NoSpaceTest, StatfsHasADeletedFilesSpaceAtOnce) {
  const FileDescriptor still_open = create("open");
  ASSERT_EQ(unlink(at("open").c_str()), 0);
  for (int round = 0; round < 300; ++round) {
    ASSERT_EQ(fallocate(create("file").get(), 0, 0, kMiB), 0);
    const uint64_t before = available_bytes();
    ASSERT_EQ(unlink(at("file").c_str()), 0);
    ASSERT_GE(available_bytes(), before + kMiB - 4 * kBlockBytes) << round;
  }
}

}  // namespace
}  // namespace tracklfs::test
