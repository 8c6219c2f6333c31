// What lfsdisk try and mklfs say that skipping would gain.
#include <filesystem>

#include "cli/mounted.hpp"
#include "cli/scratch_folder.hpp"
#include "device/image.hpp"
#include "device/loop_device.hpp"
#include "support/machine.hpp"

namespace tracklfs::test {
namespace {

class LfsdiskTry : public testing::Test {
 protected:
  LfsdiskTry() { create_image(image, 256 * kMiB); }

  static testing::AssertionResult says(const std::string& text, const std::string& words) {
    return testing::AssertionResult(text.find(words) != std::string::npos) << text;
  }

  // A busy machine may be too noisy to tell, but its ticks never pass for rotation.
  static testing::AssertionResult promises_nothing(const std::string& text) {
    const bool honest = says(text, "skipping gains nothing") || says(text, "too noisy to tell");
    return testing::AssertionResult(honest && !says(text, "rpm")) << text;
  }

  static std::string ext4_access() {
    return fuse_access() + loop_access() + installed({"mkfs.ext4"});
  }

  // Runs it beside a file on ext4, which it must leave as the only one.
  std::string try_on_ext4(const std::string& model) {
    run_checked({"mkfs.ext4", "-q", "-b4096", "-Elazy_itable_init=0,lazy_journal_init=0", image});
    const std::string served = scratch.make_folder("served");
    const Mounted server({"lfsdisk", "serve", "sim:" + model + ":" + image, served}, served,
                         Mounted::Kind::kDaemon);
    const LoopDevice loop(served + "/disk", {.direct = true});
    const Mounted ext4({"mount", "-t", "ext4", loop.path(), folder}, folder,
                       Mounted::Kind::kHelper);
    write_whole_file(folder + "/kept", "as it was");
    std::string output = run_checked({"lfsdisk", "try", folder});
    EXPECT_EQ(run_checked({"ls", "-A", folder}), "kept\nlost+found\n");
    EXPECT_EQ(read_whole_file(folder + "/kept"), "as it was");
    return output;
  }

  std::string format(const std::string& model) const {
    return run_checked({"mklfs", "-f", "--geometry", "none", "sim:" + model + ":" + image});
  }

  ScratchFolder scratch{"/dev/shm"};
  std::string image = scratch / "image";
  std::string folder = scratch.make_folder("folder");
};

TEST_F(LfsdiskTry, PromisesNothingWhereAMediaCacheHidesRotation) {
  REQUIRE(ext4_access());
  EXPECT_TRUE(promises_nothing(try_on_ext4("x300+mediacache")));
}

TEST_F(LfsdiskTry, MklfsPromisesNothingThereEither) {
  EXPECT_TRUE(promises_nothing(format("x300+mediacache")));
}

TEST_F(LfsdiskTry, BothFindTheGainOnARotatingDriveInRealTime) {
  if (std::getenv("TRACKLFS_REAL_TIME") == nullptr) {
    GTEST_SKIP() << "set TRACKLFS_REAL_TIME=1 to run this, on an idle machine";
  }
  REQUIRE(ext4_access());
  const std::string output = try_on_ext4("x300");
  EXPECT_TRUE(says(output, "skipping pays"));
  EXPECT_TRUE(says(output, "8.33 ms"));
  EXPECT_TRUE(says(format("x300"), "times as fast"));
}

TEST_F(LfsdiskTry, SaysWhenTheFileSystemHidesTheDrive) {
  // Before Linux 6.6 tmpfs has no direct I/O.
  const ProcessResult result = run_program({"lfsdisk", "try", folder});
  EXPECT_TRUE(says(result.errors, result.status == 0 ? "says little of the drive" : "direct I/O"));
  EXPECT_TRUE(result.status != 0 || says(result.output, "cannot judge")) << result.output;
  EXPECT_TRUE(std::filesystem::is_empty(folder));
}

TEST_F(LfsdiskTry, RefusesToTryBothCachesWhereThereIsNoDriveToSwitch) {
  const ProcessResult result = run_program({"lfsdisk", "try", "--both-caches", folder});
  EXPECT_TRUE(exits_with(1, result));
  EXPECT_TRUE(says(result.errors, "can be switched") || says(result.errors, "direct I/O"));
}

TEST_F(LfsdiskTry, RefusesWhatIsNoWritableDirectory) {
  for (const std::string& path : {image, scratch / "absent", std::string("/proc")}) {
    const ProcessResult result = run_program({"lfsdisk", "try", path});
    EXPECT_TRUE(exits_with(1, result));
    EXPECT_TRUE(says(result.errors, path + ": "));
  }
}

}  // namespace
}  // namespace tracklfs::test
