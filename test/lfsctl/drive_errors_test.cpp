#include <set>

#include "lfsctl/fixture.hpp"

namespace tracklfs::test {
namespace {

class SingleDriveErrors : public Lfsctl {
 protected:
  // Makes a file, and spoils that many of its blocks.
  void mount_with_bad_blocks(uint64_t count) {
    format("32M");
    mount();
    const std::string contents = seeded_text(1, count * kBlockBytes);
    write_whole_file(at("file"), contents);
    unmount();
    const std::string disk = read_whole_file(image);
    std::set<std::string> starts;
    for (uint64_t offset = 0; offset < contents.size(); offset += kBlockBytes) {
      starts.insert(contents.substr(offset, 16));
    }
    for (uint64_t offset = 0; offset < disk.size(); offset += kBlockBytes) {
      if (starts.contains(disk.substr(offset, 16))) {
        damage_image(offset);
      }
    }
    mount();
  }
};

TEST_F(SingleDriveErrors, HealthWarnsOfManyEvenOnceTheDamageIsGoneUntilTheyAreCleared) {
  mount_with_bad_blocks(40);
  EXPECT_TRUE(says(1, "file", {"scrub", mount_point}));
  crash();
  EXPECT_EQ(number("stat", device, "read_errors"), 40U);
  EXPECT_TRUE(exits_with(1, run_program({"fsck.lfs", "-y", device})));
  EXPECT_TRUE(says(1, "the drive may be failing", {"health", device}));
  EXPECT_TRUE(says(1, "\"failing_members\": 1", {"health", device, "--json"}));

  mount("ro");
  EXPECT_TRUE(says(1, "read-only", {"health", mount_point, "--clear-errors"}));
  remount();
  EXPECT_TRUE(says(1, "the drive may be failing", {"health", mount_point}));
  EXPECT_TRUE(says(0, "good", {"health", mount_point, "--clear-errors"}));
  crash();
  EXPECT_EQ(number("stat", device, "read_errors"), 0U);
  EXPECT_TRUE(says(0, "good", {"health", device, "--clear-errors"}));
}

TEST_F(SingleDriveErrors, ABlockThatIsTriedAgainAndAgainCountsOnceAndChangesNoFeature) {
  mount_with_bad_blocks(1);
  const Json before = ask({"dump", mount_point, "superblock"});
  EXPECT_TRUE(succeeds(shell("for try in {1..40}; do ! cat file; done; ! lfsctl scrub $MNT")));
  unmount();
  EXPECT_EQ(number("stat", device, "read_errors"), 1U);
  EXPECT_TRUE(says(1, "\"failing_members\": 0", {"health", device, "--json"}));
  EXPECT_EQ(ask({"dump", device, "superblock"}), before);
}

}  // namespace
}  // namespace tracklfs::test
