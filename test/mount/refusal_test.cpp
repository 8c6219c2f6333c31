// Every command refuses a device that it cannot use, says why, and writes nothing.
#include <filesystem>

#include "support/mount_fixture.hpp"

namespace tracklfs::test {
namespace {

class Refusal : public MountFixture {
 protected:
  void expect_refused(const Words& command, const std::string& mentioning) const {
    SCOPED_TRACE(testing::PrintToString(command));
    const std::optional<std::string> before = image_contents();
    const ProcessResult result = run_program(command);
    EXPECT_GT(result.status, 0);
    EXPECT_LT(result.status, 128) << "it crashed";
    EXPECT_NE((result.errors + result.output).find(mentioning), std::string::npos) << result.errors;
    EXPECT_FALSE(is_mount_point(mount_point));
    EXPECT_TRUE(image_contents() == before) << "the image has changed";
  }

  void expect_refused_by_every_reader() const {
    expect_refused({"mount.lfs", image, mount_point}, image);
    expect_refused({"fsck.lfs", "-n", image}, image);
    expect_refused({"lfsctl", "stat", image}, image);
  }

 private:
  std::optional<std::string> image_contents() const {
    return std::filesystem::exists(image) ? std::optional(read_whole_file(image)) : std::nullopt;
  }
};

TEST_F(Refusal, AMissingDevice) {
  expect_refused_by_every_reader();
  expect_refused({"mklfs", image}, image);
}

TEST_F(Refusal, AnEmptyOrTinyDevice) {
  for (const size_t size : {0, 100, 70'000}) {
    write_whole_file(image, seeded_text(1, size));
    expect_refused_by_every_reader();
    expect_refused({"mklfs", "-f", image}, image);
  }
}

TEST_F(Refusal, ATruncatedVolume) {
  format("32M");
  std::filesystem::resize_file(image, 17 << 20);
  expect_refused({"mount.lfs", image, mount_point}, "truncated");
  expect_refused({"fsck.lfs", "-n", image}, "truncated");
  expect_refused({"fsck.lfs", "-y", image}, "truncated");
  expect_refused({"lfsctl", "health", image}, "truncated");
  std::filesystem::resize_file(image, 3 << 20);
  expect_refused_by_every_reader();
}

TEST_F(Refusal, AnotherFileSystem) {
  REQUIRE(installed({"mkfs.ext4"}));
  ASSERT_TRUE(succeeds(shell("truncate -s 16M $IMAGE; mkfs.ext4 -q $IMAGE")));
  expect_refused_by_every_reader();
  expect_refused({"mklfs", image}, "ext4");
}

TEST_F(Refusal, ABadOption) {
  format("16M");
  expect_refused({"mount.lfs", image, mount_point, "-o", "speed=11"}, "speed");
  expect_refused({"mount.lfs", image, mount_point, "-o", "cache=lots"}, "lots");
  expect_refused({"mount.lfs", image, mount_point, "-o", "cleaner=none"}, "none");
  expect_refused({"mount.lfs", image, scratch / "absent"}, scratch / "absent");
  expect_refused({"mklfs", "-f", "--segment-size", "1", image}, "segment");
  expect_refused({"mklfs", "-f", "--size", "big", image}, "big");
  expect_refused({"mklfs", "-f", "sim:floppy:" + image}, "floppy");
}

}  // namespace
}  // namespace tracklfs::test
