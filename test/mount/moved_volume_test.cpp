// Volumes on devices other than those that they were made on, and on those that may not be written.
#include <filesystem>

#include "support/mount_fixture.hpp"

namespace tracklfs::test {
namespace {

class MovedVolume : public MountFixture {
 protected:
  void run(const std::string& script) const { ASSERT_TRUE(succeeds(shell(script))) << script; }

  void format_with_file(const Words& options = {}) {
    format("16M", options);
    mount();
    write_whole_file(at("file"), contents);
    unmount();
  }

  const std::string contents = seeded_text(1, 200'000);
};

TEST_F(MovedVolume, WithoutItsUnusedEndItIsReadCheckedAndFilled) {
  format_with_file();
  run("truncate -s -4K $IMAGE");
  EXPECT_TRUE(fsck_is_clean());
  mount("ro");
  EXPECT_TRUE(read_whole_file(at("file")) == contents);
  remount();
  run("for i in 1 2; do head -c 16M /dev/zero >fill 2>$SCRATCH/why || sync fill; done");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "No space", read_whole_file(scratch / "why"));
  run("lfsctl health $MNT");
  unmount();
  EXPECT_EQ(std::filesystem::file_size(image), 16 * kMiB - 4 * kKiB);
  EXPECT_TRUE(fsck_is_clean());
}

TEST_F(MovedVolume, WithoutMuchOfItsEndWhatIsLeftIsRead) {
  format_with_file();
  run("truncate -s 9M $IMAGE");
  mount("ro");
  EXPECT_TRUE(read_whole_file(at("file")) == contents);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "truncated",
                      shell("mount.lfs $DEVICE $MNT -o remount,rw").errors);
}

TEST_F(MovedVolume, ANewOneCanBeWrittenOnLargerSectorsUnlessItWasMadeForSmallOnes) {
  REQUIRE(loop_access());
  format_with_file();
  {
    const LoopDevice large(image, {.sector_bytes = kBlockBytes});
    device = large.path();
    mount();
    run("cp file copy; sync copy");
    crash();
  }
  device = image;
  mount();
  EXPECT_TRUE(read_whole_file(at("copy")) == contents);
  unmount();

  const LoopDevice small(image);
  run(fmt::format("mklfs -f --sector-size 512 {}", small.path()));
  const LoopDevice large(image, {.sector_bytes = kBlockBytes});
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "made for sectors of 512 bytes",
                      shell(fmt::format("mount.lfs {} $MNT", large.path())).errors);
}

TEST_F(MovedVolume, AReadOnlyMountHoldsItsDeviceForReadingUntilItIsRemounted) {
  REQUIRE(loop_access());
  format_with_file();
  const LoopDevice loop(image);
  // A link in /proc has the permissions that its file was opened with.
  const auto writable_openings = [&] {
    return shell(fmt::format("find /proc/{}/fd -perm -u=w '(' -lname $IMAGE -o -lname {} ')'",
                             daemon().id(), loop.path()))
        .output;
  };
  for (const std::string& name : {image, loop.path(), "sim:flash:" + image}) {
    SCOPED_TRACE(name);
    device = name;
    mount("ro");
    EXPECT_EQ(writable_openings(), "");
    run("cd /; mount.lfs $DEVICE $MNT -o remount,rw");
    EXPECT_NE(writable_openings(), "");
    run("mv file moved; cp moved file; sync file");
    remount("ro");
    EXPECT_TRUE(read_whole_file(at("file")) == contents);
    unmount();
  }
}

}  // namespace
}  // namespace tracklfs::test
