#include <sys/file.h>

#include <filesystem>
#include <future>

#include "support/mount_fixture.hpp"

namespace tracklfs::test {
namespace {

using Mklfs = MountFixture;

TEST_F(Mklfs, KeepsTheLabelAndUuidAsTyped) {
  format("0.02 gb", {"-L", "Åsa's disk", "-U", "6F1C0B1E-52D4-4A57-9D0E-3B8A1C7E9F20"});
  const std::string stat = run_program({"lfsctl", "stat", image}).output;
  EXPECT_NE(stat.find("Åsa's disk"), std::string::npos) << stat;
  EXPECT_NE(stat.find("6f1c0b1e-52d4-4a57-9d0e-3b8a1c7e9f20"), std::string::npos) << stat;
}

TEST_F(Mklfs, ErasesItsOwnVolumeOnlyWhenForced) {
  format("16M", {"-L", "precious"});
  const std::string before = read_whole_file(image);
  const ProcessResult refusal = run_program({"mklfs", image});
  EXPECT_TRUE(exits_with(1, refusal));
  EXPECT_NE(refusal.errors.find("precious"), std::string::npos);
  EXPECT_TRUE(exits_with(1, run_program({"mklfs", "--size", "32M", image})));
  EXPECT_TRUE(read_whole_file(image) == before);

  EXPECT_TRUE(succeeds(run_program({"mkfs.lfs", "-f", "--size", "32M", image})));
  EXPECT_EQ(std::filesystem::file_size(image), 32U << 20);
  EXPECT_TRUE(fsck_is_clean());
}

TEST_F(Mklfs, ARefusalNeitherLeavesNorResizesAnImage) {
  const std::vector<Words> refused{{"--size", "1M", image},
                                   {"--size", "64M", "-U", "nonsense", image},
                                   {"--size", "64M", "--geometry", scratch / "absent", image},
                                   {"--size", "64M", "sim:floppy:" + image},
                                   {"--size", "20M", "sim:x300:" + image}};
  const auto try_each = [&] {
    for (Words words : refused) {
      words.insert(words.begin(), {"mklfs", "-f"});
      EXPECT_NE(run_program(words).status, 0) << testing::PrintToString(words);
    }
  };
  try_each();
  EXPECT_FALSE(std::filesystem::exists(image));

  format("80M");
  try_each();
  EXPECT_EQ(std::filesystem::file_size(image), 80U << 20);
  EXPECT_TRUE(fsck_is_clean());
}

// The drive commits small writes in a tenth of a millisecond. A busy host may stretch that past
// any limit, so the warning is compared with the time that mklfs prints.
TEST_F(Mklfs, WarnsOfARotatingDriveWhoseCommitsAreTooQuick) {
  const ProcessResult result = shell(R"sh(
    truncate -s 64M $IMAGE
    drive=sim:atlas10k+media_cache_ms=0.1:$IMAGE
    lfsdisk probe $drive -o profile >/dev/null
    mklfs --geometry profile $drive)sh");
  ASSERT_TRUE(succeeds(result));
  const double commit_ms = std::stod(result.output.substr(result.output.find("Commits") + 7));
  EXPECT_EQ(result.errors.find("fsync may not be safe") != std::string::npos, commit_ms < 2)
      << result.output << result.errors;
  EXPECT_EQ(shell("mklfs -f $IMAGE").errors, "");
}

TEST_F(Mklfs, LocksTheDiskAgainstUdevButDoesNotWaitForAnExclusiveLock) {
  REQUIRE(loop_access());
  attach_loop("32M");
  const FileDescriptor udev = FileDescriptor::open(device, O_RDONLY);
  // It stops at the profile, which is a pipe.
  ASSERT_TRUE(succeeds(shell("mkfifo profile")));
  auto running = std::async([&] { return shell("mklfs --geometry profile $DEVICE"); });
  {
    const FileDescriptor profile = FileDescriptor::open(scratch / "profile", O_WRONLY);
    EXPECT_NE(flock(udev.get(), LOCK_SH | LOCK_NB), 0);
  }
  running.get();
  ASSERT_EQ(flock(udev.get(), LOCK_EX), 0);
  EXPECT_TRUE(succeeds(shell("mklfs $DEVICE")));
}

}  // namespace
}  // namespace tracklfs::test
