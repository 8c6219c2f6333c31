#include <fmt/ranges.h>

#include <deque>
#include <filesystem>

#include "device/file_device.hpp"
#include "device/image.hpp"
#include "raid/array_rig.hpp"
#include "support/mount_fixture.hpp"

namespace tracklfs::test {
namespace {

// Five loop devices, $M0 to $M4, which are all that the commands may search.
class ArrayMount : public MountFixture {
 protected:
  static constexpr size_t kLoops = 5;

  void SetUp() override {
    REQUIRE(fuse_access());
    REQUIRE(loop_access());
    for (size_t member = 0; member < kLoops; ++member) {
      const std::string path = scratch / fmt::format("image{}", member);
      create_image(path, 16 * kMiB);
      members.push_back(loops_.emplace_back(path).path());
      setenv(fmt::format("M{}", member).c_str(), members.back().c_str(), 1);
    }
    device = all_but(kLoops);
    setenv("TRACKLFS_SEARCH", device.c_str(), 1);
    run_checked({"mklfs", "--raid5", "-L", "pool", device});
  }

  std::string all_but(size_t lost) const {
    Words rest = members;
    std::erase(rest, lost < kLoops ? members[lost] : "");
    return fmt::format("{}", fmt::join(rest, ","));
  }

  void run(const std::string& script) const { ASSERT_TRUE(succeeds(shell(script))) << script; }

  // At a size of 0, every request to the member fails.
  void resize(size_t member, const std::string& size) const {
    run(fmt::format("truncate -s {1} $SCRATCH/image{0}; losetup -c $M{0}", member, size));
  }

  void add_file(const std::string& name, size_t bytes) {
    files[name] = seeded_text(++seeds_, bytes);
    write_whole_file(at(name), files[name]);
    run("sync " + name);
  }

  // Mounts anew, so that nothing comes from a cache.
  void expect_files(const std::string& options) {
    remount(options);
    for (const auto& [name, contents] : files) {
      ASSERT_TRUE(read_whole_file(at(name)) == contents) << name;
    }
  }

  std::string refused(int status, const std::string& script) const {
    const ProcessResult result = shell(script);
    EXPECT_TRUE(exits_with(status, result)) << script;
    return result.output + result.errors;
  }

  Words members;
  std::map<std::string, std::string> files;

 private:
  std::deque<LoopDevice> loops_;
  uint64_t seeds_ = 0;
};

TEST_F(ArrayMount, AFullArrayOutlivesEachMemberInTurn) {
  mount();
  while (std::filesystem::space(mount_point).available > 4 * kMiB) {
    add_file(fmt::format("large{}", files.size()), 3'000'000);
    add_file(fmt::format("small{}", files.size()), 1000 * files.size());
  }
  for (size_t lost = 0; lost < kLoops; ++lost) {
    SCOPED_TRACE(lost);
    const bool mounted = lost % 2 == 0;
    if (!mounted) {
      unmount();
    }
    resize(lost, "0");
    device = all_but(lost);
    if (!mounted) {
      EXPECT_HOLDS(refused(32, "mount.lfs $DEVICE $MNT"), "-o degraded");
      mount("degraded");
    }
    add_file(fmt::format("during{}", lost), 300'000);
    EXPECT_HOLDS(refused(1, "lfsctl health $MNT"), fmt::format("member {} of 5", lost + 1));
    EXPECT_HOLDS(refused(0, "lfsctl stat $MNT"), mounted ? members[lost] + ": failed" : "missing");
    crash();
    mount("degraded");
    expect_files("degraded");
    add_file("large0", 2'000'000);

    resize(lost, "16M");
    if (mounted) {
      run(fmt::format("lfsctl rebuild $MNT --onto $M{}; lfsctl health $MNT", lost));
    }
    unmount();
    if (!mounted) {
      run(fmt::format("lfsctl rebuild $DEVICE --onto $M{}", lost));
    }
    device = all_but(kLoops);
    EXPECT_TRUE(fsck_is_clean());
    mount();
    run("lfsctl health $MNT");
  }
  expect_files("");
}

TEST_F(ArrayMount, OneMemberTheLabelOrTheUuidFindsTheRest) {
  mount();
  add_file("file", 100'000);
  const std::string uuid = shell("lfsctl stat $M3 | awk '/^UUID/ {printf $2}'").output;
  for (const std::string& name : {members[2], "UUID=" + uuid, "uuid=" + uuid, {"LABEL=pool"}}) {
    device = name;
    expect_files("");
  }
  run("cd /; lfsctl health uuid=" + uuid);
  EXPECT_HOLDS(refused(0, "mount.lfs $M1 $MNT"), "already mounted");
  run("cd $SCRATCH; mkdir other; mount.lfs $M1 other; trap 'umount other' EXIT; test other -ef "
      "$MNT");
  unmount();
  run("fsck.lfs -n $M4; lfsctl health UUID=" + uuid);
}

TEST_F(ArrayMount, AMemberThatFailedCanBeRebuiltWithoutUnmountingAndNoOtherCanBeTaken) {
  mount();
  EXPECT_HOLDS(refused(1, "lfsctl rebuild $MNT --onto $M0"), "nothing to rebuild");
  resize(0, "0");
  add_file("file", 500'000);
  EXPECT_HOLDS(refused(1, "lfsctl rebuild $MNT --onto $M1 -f"), "is member 2 of this array");
  EXPECT_HOLDS(refused(1, "mklfs -f $M1"), "in use");
  EXPECT_FALSE(FileDescriptor::try_open(members[4], O_RDONLY | O_EXCL));
  resize(0, "15M");
  EXPECT_HOLDS(refused(1, "lfsctl rebuild $MNT --onto $M0"), "too small");
  resize(0, "16M");
  run("mklfs -L other $M0");
  EXPECT_HOLDS(refused(1, "lfsctl rebuild $MNT --onto $M0"), "labelled 'other'");
  run("lfsctl rebuild $MNT --onto $M0 -f");
  device = all_but(3);
  expect_files("degraded");
}

TEST_F(ArrayMount, LookingAtAnArrayWithoutAMemberWritesNothing) {
  mount();
  add_file("file", 500'000);
  unmount();
  run("cksum image? > sums");
  device = all_but(1);
  mount("ro,degraded");
  run("cat file > /dev/null; lfsctl scrub $MNT");
  unmount();
  EXPECT_HOLDS(refused(0, "fsck.lfs -n $DEVICE"), "member 2 of 5 is missing");
  EXPECT_HOLDS(refused(0, "lfsctl scrub $DEVICE"), "parity was not checked");
  EXPECT_HOLDS(refused(8, "fsck.lfs -y $DEVICE"), "member 2 of 5 is missing");
  EXPECT_HOLDS(refused(1, "lfsctl clean $DEVICE"), "member 2 of 5 is missing");
  EXPECT_HOLDS(refused(32, "mount.lfs $M0,$M2,$M3 $MNT -o degraded"), "only one");
  run("cksum image? | cmp - sums");
}

TEST_F(ArrayMount, AReadOnlyMountHealsWithoutWritingUntilItIsRemounted) {
  mount();
  add_file("file", 100'000);
  unmount();
  // As after a power cut, one member's checkpoint differs from the others'.
  run("dd if=/dev/urandom of=$M0 bs=512 seek=8321 count=1 conv=fsync; cksum image? > sums");
  device = all_but(1);
  mount("ro,degraded");
  run("cat file > /dev/null; lfsctl scrub $MNT");
  EXPECT_HOLDS(refused(1, "lfsctl health $M2"), "member 2 of 5");
  EXPECT_HOLDS(refused(1, "lfsctl health $MNT --clear-errors"), "read-only");
  EXPECT_FALSE(FileDescriptor::try_open(members[4], O_RDONLY | O_EXCL));
  unmount();
  run("cksum image? | cmp - sums");

  device = all_but(kLoops);
  mount("ro");
  run("mount.lfs $DEVICE $MNT -o remount,rw");
  add_file("later", 300'000);
  crash();
  device = all_but(3);
  mount("ro,degraded");
  run("lfsctl rebuild $MNT --onto $M3; lfsctl health $MNT");
  device = all_but(0);
  expect_files("degraded");
}

TEST_F(ArrayMount, APulledMemberIsNoticedByHealthOrByAWriteWhichSaysWhy) {
  mount();
  resize(3, "0");
  EXPECT_HOLDS(refused(1, "lfsctl health $MNT"), members[3] + ", has failed");
  resize(3, "16M");
  run("lfsctl rebuild $MNT --onto $M3");
  const auto pulled = open_file_device(members[1], {.lock = false});
  resize(1, "0");
  EXPECT_HOLDS(refusal_of([&] { pulled->write({}, AlignedBuffer::zeroed(kBlockBytes).bytes()); }),
               "No such device");
}

TEST_F(ArrayMount, AnIdleArrayNoticesAPulledMemberUnasked) {
  mount();
  resize(3, "0");
  // It lets go of a drive that it has dropped.
  run(fmt::format("while ls -l /proc/{}/fd | grep -q $M3$; do sleep 0.2; done", daemon().id()));
  resize(3, "16M");
  EXPECT_HOLDS(refused(1, "lfsctl health $MNT"), members[3] + ", has failed");
}

TEST_F(ArrayMount, ScrubAndFsckRestoreAMemberThatHasRotted) {
  const auto rot = [&](size_t member) {
    run(fmt::format("dd if=/dev/urandom of=$M{} bs=1M seek=9 count=7 conv=fsync", member));
  };
  mount();
  add_file("file", 8'000'000);
  unmount();
  rot(1);
  EXPECT_HOLDS(refused(4, "fsck.lfs -n $DEVICE"), "no longer redundant");
  EXPECT_HOLDS(refused(1, "fsck.lfs -y $DEVICE"), "rewritten from the other members");
  EXPECT_TRUE(fsck_is_clean());
  mount();
  rot(2);
  EXPECT_HOLDS(refused(0, "lfsctl scrub $MNT"), "Repaired");
  EXPECT_HOLDS(refused(0, "lfsctl scrub $MNT --json"), "\"repaired_blocks\": 0");
  device = all_but(0);
  expect_files("degraded");
}

TEST_F(ArrayMount, HealthWarnsOfAMemberWithManyRepairsUntilItsCountsAreCleared) {
  mount();
  add_file("file", 1'500'000);
  run("dd if=/dev/urandom of=$M2 bs=128K seek=65 count=8 conv=fsync; lfsctl scrub $MNT");
  const std::string warning = fmt::format("member 3 of 5, {}, may be failing", members[2]);
  EXPECT_HOLDS(refused(1, "lfsctl health $MNT"), warning);
  unmount();
  EXPECT_HOLDS(refused(1, "lfsctl health $DEVICE --json"), "\"failing_members\": 1");
  mount();
  EXPECT_HOLDS(refused(1, "lfsctl health $MNT"), warning);
  run("lfsctl health $MNT --clear-errors");
  crash();
  run("lfsctl health $DEVICE; lfsctl health $DEVICE --clear-errors");
}

using ArrayImages = MountFixture;

TEST_F(ArrayImages, ImagesThatAllLackTheirEndsCanStillBeRead) {
  ASSERT_TRUE(succeeds(shell("mklfs --size 16M --raid5 a,b,c; truncate -s -1M a b c")));
  const ProcessResult check = shell("fsck.lfs -n a,b,c");
  EXPECT_TRUE(succeeds(check));
  EXPECT_HOLDS(check.errors, "the array can only be read");
  EXPECT_HOLDS(shell("fsck.lfs -y a,b,c").errors, "too small");
}

TEST_F(ArrayImages, MklfsRefusesBadRequestsAndLeavesNothingBehind) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"a,b,c", "add --raid5"},
      {"--raid5 a,b", "3 to 16 members"},
      {"--raid5 a,b,./a", "duplicates"},
      {"--raid5 a,b,c --geometry one", "needs 3 profiles"},
      {"--raid5 a,b,c --geometry auto,none,absent", "absent"},
      {"--raid5 a,b,c --segment-size 4M", "too small"},
      {"--raid5 a,b,c --journal-size 32M", "too small"}};
  for (const auto& [words, complaint] : cases) {
    const ProcessResult result = shell("mklfs --size 16M " + words);
    EXPECT_NE(result.status, 0) << words;
    EXPECT_HOLDS(result.errors, complaint);
    EXPECT_EQ(shell("ls").output, "mnt\n");
  }
  ASSERT_TRUE(succeeds(shell("mklfs --size 16M --raid5 a,b,c")));
  EXPECT_HOLDS(shell("mklfs b").errors, "b: holds a member of a trackLFS array");
  EXPECT_TRUE(succeeds(shell("mklfs -f b; fsck.lfs -n b; fsck.lfs -n c,a")));
}

}  // namespace
}  // namespace tracklfs::test
