// Images of every released format, made by test/golden/make.sh. They never change: a build that
// fails here would fail on its users' volumes.
#include <filesystem>

#include "damage/damage_fixture.hpp"
#include "support/mount_fixture.hpp"

namespace tracklfs::test {
namespace {

class GoldenImage : public MountFixture, public testing::WithParamInterface<std::string> {
 protected:
  bool is_array() const { return GetParam().find("array") != std::string::npos; }
  bool has_crashed() const { return GetParam().ends_with("crashed"); }

  void unpack() {
    run_checked({"tar", "-C", scratch.path(), "-xzf", folder_ / (GetParam() + ".tar.gz")});
    device = is_array() ? fmt::format("{0}/1.img,{0}/2.img,{0}/3.img", scratch.path())
                        : scratch / "disk.img";
  }

  testing::AssertionResult is_whole() const {
    return succeeds(
        shell(fmt::format("'{}/describe.sh' . | diff $SCRATCH/contents.txt -", folder_.string())));
  }

 private:
  const std::filesystem::path folder_ = std::filesystem::absolute("test/golden");
};

TEST_P(GoldenImage, OpensWholeAndStaysSoOnAWritableMount) {
  REQUIRE(installed({"getfattr"}));
  unpack();
  const ProcessResult check = run_program({"fsck.lfs", "-n", device});
  EXPECT_TRUE(succeeds(check));
  EXPECT_EQ(bool{mentions(check.output, "will replay")}, has_crashed());

  const std::string members = device;
  if (is_array()) {
    device = members.substr(members.find(',') + 1);
  }
  mount(is_array() ? "ro,degraded" : "ro");
  EXPECT_TRUE(is_whole());
  unmount();

  device = members;
  mount();
  EXPECT_TRUE(succeeds(run_program({"lfsctl", "clean", mount_point})));
  remount();
  EXPECT_TRUE(is_whole());
  unmount();
  EXPECT_TRUE(fsck_is_clean());
}

TEST_P(GoldenImage, ComesBackFromASnapshotAfterADeletionAndAnUpgrade) {
  REQUIRE(installed({"getfattr"}));
  unpack();
  mount();
  EXPECT_TRUE(succeeds(shell("lfsctl snapshot create $MNT whole && find . -mindepth 1 -delete")));
  EXPECT_TRUE(succeeds(run_program({"lfsctl", "clean", mount_point})));
  unmount();
  EXPECT_TRUE(succeeds(run_program({"lfsctl", "upgrade", device})));
  EXPECT_TRUE(fsck_is_clean());

  EXPECT_TRUE(succeeds(run_program({"lfsctl", "snapshot", "rollback", device, "whole"})));
  mount();
  EXPECT_TRUE(is_whole());
  unmount();
  EXPECT_TRUE(fsck_is_clean());
}

INSTANTIATE_TEST_SUITE_P(Of, GoldenImage,
                         testing::Values("format-1/clean", "format-1/crashed",
                                         "format-1/array-clean", "format-1/array-crashed"),
                         [](const auto& image) {
                           std::string name = image.param;
                           std::erase_if(name, [](char letter) { return isalnum(letter) == 0; });
                           return name;
                         });

}  // namespace
}  // namespace tracklfs::test
