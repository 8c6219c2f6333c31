// Twins and lfsctl upgrade, through the commands and real mounts.
#include <filesystem>

#include "lfsctl/fixture.hpp"

namespace tracklfs::test {
namespace {

class LfsctlTwins : public Lfsctl {
 protected:
  // Overwrites the copy or the original of every pair of segments.
  void wipe(bool copies) const {
    const FileDescriptor file = FileDescriptor::open(image, O_WRONLY);
    const Json listing = ask({"segments", device});
    uint64_t wiped = 0;
    for (const Json& segment : listing.at("segments")) {
      if (!segment.at("twin_offset").is_null() && segment.at("copy") == copies) {
        const std::string zeros(segment.at("length").get<size_t>(), '\0');
        ASSERT_GT(pwrite(file.get(), zeros.data(), zeros.size(), segment.at("offset")), 0);
        ++wiped;
      }
    }
    ASSERT_GT(wiped, 0U);
  }
};

TEST_F(LfsctlTwins, HealthTellsOfABadCopyUntilItIsRestored) {
  format("32M");
  mount();
  ASSERT_TRUE(succeeds(shell("mkdir d && for n in $(seq 40); do echo $n >d/$n; done")));
  unmount();
  wipe(false);

  mount("ro");
  EXPECT_TRUE(succeeds(shell("test $(cat d/* | wc -l) = 40")));
  EXPECT_TRUE(says(1, "one good copy", {"health", mount_point}));
  EXPECT_TRUE(says(1, "one damaged copy", {"scrub", mount_point}));
  unmount();

  mount();
  EXPECT_EQ(ask({"scrub", mount_point}).at("clean"), true);
  EXPECT_GT(number("stat", mount_point, "repaired_blocks"), 0U);
  unmount();
  EXPECT_TRUE(fsck_is_clean());

  wipe(true);
  EXPECT_GT(number("scrub", device, "repaired_blocks"), 0U);
  EXPECT_TRUE(fsck_is_clean());
}

TEST_F(LfsctlTwins, AnUpgradeAddsWhatMklfsLeftOut) {
  format("32M", {"--no-twins"});
  EXPECT_EQ(number("stat", device, "metadata_copies"), 1U);
  mount();
  EXPECT_TRUE(says(1, "unmount it", {"upgrade", device}));
  unmount();
  EXPECT_TRUE(says(0, "Would add", {"upgrade", "--dry-run", device}));
  EXPECT_EQ(ask({"upgrade", device}).at("features").at(0).at("name"), "twins");
  EXPECT_EQ(number("stat", device, "metadata_copies"), 2U);
  EXPECT_TRUE(says(0, "Up to date", {"upgrade", device}));
}

TEST_F(LfsctlTwins, AReleasedVolumeSurvivesLosingHalfItsMetadataAfterAnUpgrade) {
  REQUIRE(installed({"getfattr"}));
  const std::filesystem::path golden = std::filesystem::absolute("test/golden");
  for (const char* name : {"clean.tar.gz", "crashed.tar.gz"}) {
    run_checked({"tar", "-C", scratch.path(), "-xzf", golden / "format-1" / name});
    device = image = scratch / "disk.img";
    EXPECT_TRUE(says(0, "Added", {"upgrade", device}));
    EXPECT_TRUE(fsck_is_clean());
    wipe(false);
    mount();
    EXPECT_TRUE(succeeds(
        shell(fmt::format("'{}/describe.sh' . | diff $SCRATCH/contents.txt -", golden.string()))));
    unmount();
  }
}

}  // namespace
}  // namespace tracklfs::test
