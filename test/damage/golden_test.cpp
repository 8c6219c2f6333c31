// Images of every released format and feature, made by test/golden/make.sh. They never change: a
// build that fails here would fail on its users' volumes.
#include <fmt/ranges.h>

#include <filesystem>

#include "damage/damage_fixture.hpp"
#include "support/mount_fixture.hpp"

namespace tracklfs::test {
namespace {

struct Golden {
  std::string name;
  bool has_crashed = false;
  bool is_redundant = false;  // it can do without its first member
};

// Each archive holds a volume's drives, and what describe.sh said of its files and snapshots.
class GoldenArchive : public MountFixture {
 protected:
  void unpack(const std::string& name) {
    run_checked({"tar", "-C", scratch.path(), "-xzf", folder_ / (name + ".tar.gz")});
    std::set<std::string> drives;
    for (const auto& file : std::filesystem::directory_iterator(scratch.path())) {
      if (file.path().filename() == "journal.img") {
        setenv("TRACKLFS_SEARCH", file.path().c_str(), 1);
      } else if (file.path().extension() == ".img") {
        drives.insert(file.path());
      }
    }
    device = fmt::format("{}", fmt::join(drives, ","));
  }

  void TearDown() override {
    MountFixture::TearDown();
    unsetenv("TRACKLFS_SEARCH");
  }

  testing::AssertionResult has_whole_snapshots() const {
    return succeeds(shell(fmt::format(R"sh(
        for file in $(find $SCRATCH -maxdepth 1 -name '*.snapshot.txt'); do
          '{}/describe.sh' .snapshots/$(basename $file .snapshot.txt) | diff $file -
        done)sh",
                                      folder_.string())));
  }

  testing::AssertionResult is_whole() const {
    const testing::AssertionResult files = succeeds(
        shell(fmt::format("'{}/describe.sh' . | diff $SCRATCH/contents.txt -", folder_.string())));
    return files ? has_whole_snapshots() : files;
  }

 private:
  const std::filesystem::path folder_ = std::filesystem::absolute("test/golden");
};

class GoldenStreams : public GoldenArchive, public testing::WithParamInterface<std::string> {};

TEST_P(GoldenStreams, AreReceivedWhole) {
  REQUIRE(installed({"getfattr"}));
  const std::string receiver = device;
  unpack("features/" + GetParam());
  device = receiver;
  format("32M");
  mount();
  EXPECT_TRUE(succeeds(shell(R"(
      cd $SCRATCH
      lfsctl receive $MNT <first.stream
      lfsctl receive $MNT <second.stream)")));
  EXPECT_TRUE(has_whole_snapshots());
  unmount();
  EXPECT_TRUE(fsck_is_clean());
}

INSTANTIATE_TEST_SUITE_P(Of, GoldenStreams, testing::Values("streams", "compressed-streams"));

class GoldenImage : public GoldenArchive, public testing::WithParamInterface<Golden> {};

TEST_P(GoldenImage, OpensWholeAndStaysSoOnAWritableMount) {
  REQUIRE(installed({"getfattr"}));
  unpack(GetParam().name);
  const ProcessResult check = run_program({"fsck.lfs", "-n", device});
  EXPECT_TRUE(succeeds(check));
  EXPECT_EQ(bool{mentions(check.output, "will replay")}, GetParam().has_crashed);

  const std::string members = device;
  if (GetParam().is_redundant) {
    device = members.substr(members.find(',') + 1);
  }
  mount(members.find(',') != std::string::npos ? "ro,degraded" : "ro");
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
  unpack(GetParam().name);
  mount();
  EXPECT_TRUE(succeeds(shell(R"(lfsctl snapshot create $MNT whole
                                find . -type f -exec chattr -ia {} +
                                find . -mindepth 1 -delete)")));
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

void PrintTo(const Golden& golden, std::ostream* out) {
  *out << golden.name;
}

const std::vector<Golden> kGoldenImages{
    {"format-1/clean"},
    {.name = "format-1/crashed", .has_crashed = true},
    {.name = "format-1/array-clean", .is_redundant = true},
    {.name = "format-1/array-crashed", .has_crashed = true, .is_redundant = true},
    {.name = "features/twins", .has_crashed = true},
    {"features/upgraded"},
    {"features/scrubbed"},
    {.name = "features/flags", .has_crashed = true},
    {.name = "features/satellites", .has_crashed = true},
    {.name = "features/journal-device", .has_crashed = true},
    {.name = "features/array", .has_crashed = true, .is_redundant = true},
    {.name = "features/mirror", .has_crashed = true, .is_redundant = true},
    {"features/catching-up"},
    {.name = "features/attached", .is_redundant = true},
    {.name = "features/replaced", .is_redundant = true},
    {.name = "features/grown-mirror", .has_crashed = true, .is_redundant = true},
    {.name = "features/attributes", .has_crashed = true},
    {.name = "features/compression", .has_crashed = true},
    {.name = "features/compression-array", .has_crashed = true, .is_redundant = true},
    {.name = "features/snapshots", .has_crashed = true},
};

INSTANTIATE_TEST_SUITE_P(Of, GoldenImage, testing::ValuesIn(kGoldenImages), [](const auto& image) {
  std::string name = image.param.name;
  std::erase_if(name, [](char letter) { return isalnum(letter) == 0; });
  return name;
});

}  // namespace
}  // namespace tracklfs::test
