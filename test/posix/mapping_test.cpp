// Stores through a mapping that the kernel has not written back yet.
#include <array>

#include "posix/full_fixture.hpp"

namespace tracklfs::test {
namespace {

TEST_F(PosixTest, ASparseArchiveHasWhatAMappingHasJustWritten) {
  const FileDescriptor file = create("file");
  ASSERT_EQ(ftruncate(file.get(), 8192), 0);
  EXPECT_EQ(status_of("file").st_blocks, 0);
  const Mapping mapping(file, 8192);
  // Started first, since a child that drops its copy of the mapping writes it back.
  Process archiver({"bash", "-c",
                    R"(cd "$0"; touch ready; until [[ -e go ]]; do sleep 0.01; done
                       tar -cS file | tar -xO | tr -d '\0')",
                    mount_point});
  while (access(at("ready").c_str(), F_OK) != 0 &&
         !archiver.ends_within(std::chrono::milliseconds(5))) {
  }
  mapping.store(5000, "stored");
  create("go");
  EXPECT_EQ(archiver.wait(std::chrono::minutes(1)).output, "stored");
}

TEST_F(PosixTest, ATimeSetAfterAStoreIsTheOneKept) {
  const FileDescriptor file = create("file");
  ASSERT_EQ(ftruncate(file.get(), 8192), 0);
  const Mapping mapping(file, 8192);
  mapping.store(0, "before");
  const std::array<timespec, 2> times{{{1000, 0}, {1000, 0}}};
  ASSERT_EQ(futimens(file.get(), times.data()), 0);
  ASSERT_EQ(mapping.sync(), 0);
  EXPECT_EQ(status_of("file").st_mtim.tv_sec, 1000);
  EXPECT_EQ(mapping.load(6), "before");
  mapping.store(0, "after");
  ASSERT_EQ(mapping.sync(), 0);
  EXPECT_GT(status_of("file").st_mtim.tv_sec, 1000);
}

TEST_F(PosixTest, SettingTheTimeOfAFreshCopyKeepsItCached) {
  const FileDescriptor file = create("file");
  ASSERT_EQ(write(file.get(), seeded_text(1, 1 << 16).data(), 1 << 16), 1 << 16);
  const std::array<timespec, 2> times{{{1000, 0}, {1000, 0}}};
  ASSERT_EQ(futimens(file.get(), times.data()), 0);
  char byte = 0;
  ASSERT_EQ(pread(file.get(), &byte, 1, 0), 1);
  EXPECT_EQ(status_of("file").st_atim.tv_sec, 1000) << "the read reached the daemon";
}

}  // namespace
}  // namespace tracklfs::test
