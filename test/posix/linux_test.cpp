// What containers and Linux's own tools ask of a file system.
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>

#include "posix/posix_fixture.hpp"

namespace tracklfs::test {
namespace {

using LinuxTest = PosixTest;

// For REQUIRE.
std::string linux_since(const char* release) {
  utsname system{};
  uname(&system);
  return strverscmp(system.release, release) >= 0 ? "" : fmt::format("it needs Linux {}", release);
}

TEST_F(LinuxTest, ItServesAsTheUpperLayerOfAnOverlay) {
  REQUIRE(loop_access());
  const std::string overlay = R"sh(
    cd $SCRATCH
    mkdir -p merged mnt/{upper,work}
    mount -t overlay overlay -o lowerdir=lower,upperdir=mnt/upper,workdir=mnt/work merged
    trap 'cd $SCRATCH; umount merged' EXIT
    cd merged
    )sh";
  ASSERT_TRUE(passes(R"sh(
    mkdir -p $SCRATCH/lower/folder
    cd $SCRATCH/lower
    for name in moved removed changed folder/file; do echo $name >$name; done)sh" +
                     overlay + R"sh(
    mv moved renamed
    rm -r removed folder
    mkdir folder
    echo more >>changed
    sync changed
    same "$(stat -c '%F %t:%T' ../mnt/upper/moved)" 'character special file 0:0')sh"));
  crash_and_mount();
  EXPECT_TRUE(passes(overlay + R"sh(
    same "$(find . -mindepth 1 | sort | xargs)" './changed ./folder ./renamed'
    same "$(cat changed renamed | xargs)" 'changed more moved')sh"));
}

class ReleasedVolume : public PosixFixture {
 protected:
  // With a directory "own", and files in it, that belong to nobody.
  void mount_image(bool upgraded) {
    run_checked({"tar", "-C", scratch.path(), "-xzf", "test/golden/format-1/clean.tar.gz"});
    device = image = scratch / "disk.img";
    if (upgraded) {
      run_checked({"lfsctl", "upgrade", device});
    }
    mount();
    ASSERT_TRUE(passes("chmod 755 .; mkdir own; touch own/{a,b,c}; chown -R 65534 own"));
  }

  // Returns the errno.
  int leave_whiteout_as(uid_t user, const char* name) const {
    const FileDescriptor own = FileDescriptor::open(at("own"), O_RDONLY);
    const pid_t child = fork();
    if (child == 0) {
      _exit(setuid(user) != 0
                ? EINVAL
                : errno_of(renameat2(own.get(), name, own.get(), "moved", RENAME_WHITEOUT)));
    }
    int status = 0;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  testing::AssertionResult has_incompatible_features(uint64_t bits) const {
    return passes(fmt::format("same $(od -An -tu8 -j32 -N8 $IMAGE) {}", bits));
  }
};

TEST_F(ReleasedVolume, GainsAFeatureOnlyFromItsAdministrator) {
  REQUIRE(root_rights());
  REQUIRE(linux_since("5.8"));
  ASSERT_NO_FATAL_FAILURE(mount_image(false));
  EXPECT_TRUE(passes("refuses 'not permitted' as_nobody chattr +d own/a"));
  EXPECT_EQ(leave_whiteout_as(65534, "a"), EPERM);
  EXPECT_TRUE(passes("as_nobody chattr -d own/a; same \"$(ls own | xargs)\" 'a b c'; sync ."));
  EXPECT_TRUE(has_incompatible_features(0));

  EXPECT_TRUE(passes("chattr +d own/a; as_nobody chattr +d own/b"));
  EXPECT_EQ(leave_whiteout_as(65534, "a"), EPERM);
  EXPECT_TRUE(has_incompatible_features(1024));

  EXPECT_EQ(leave_whiteout_as(0, "a"), 0);
  EXPECT_EQ(leave_whiteout_as(65534, "b"), 0);
  EXPECT_TRUE(has_incompatible_features(1024 + 2048));
  unmount();
  EXPECT_TRUE(fsck_is_clean());
}

TEST_F(ReleasedVolume, TakesFlagsAndWhiteoutsFromAnyoneOnceItIsUpgraded) {
  REQUIRE(root_rights());
  REQUIRE(linux_since("5.8"));
  ASSERT_NO_FATAL_FAILURE(mount_image(true));
  EXPECT_TRUE(passes("as_nobody chattr +d own/a"));
  EXPECT_EQ(leave_whiteout_as(65534, "b"), 0);
}

TEST_F(LinuxTest, ABirthTimeStaysWhateverHappensToTheFile) {
  if (const std::string lack = linux_since("6.6"); !lack.empty()) {
    GTEST_SKIP() << lack;
  }
  ASSERT_TRUE(passes(R"sh(
    mkfifo file
    same $(stat -c %.9W file) $(stat -c %.9Z file)
    stat -c %.9W file >birth
    touch -d 2001-01-01 file
    mv file moved
    sync birth)sh"));
  crash_and_mount();
  EXPECT_TRUE(passes("same $(stat -c %.9W moved) $(<birth); (($(stat -c %W .) > 0))"));
}

TEST_F(LinuxTest, AnIdmappedMountShiftsOwners) {
  REQUIRE(loop_access());
  if (const std::string lack = linux_since("6.12"); !lack.empty()) {
    GTEST_SKIP() << lack;
  }
  Process holder({"unshare", "--user", "--map-user=1000", "--map-group=1000", "bash", "-c",
                  "echo $$ >" + scratch / "pid" + "; exec sleep 60"});
  const std::string pid = shell("until grep . $SCRATCH/pid; do sleep 0.01; done").output;
  const FileDescriptor users =
      FileDescriptor::open(fmt::format("/proc/{}/ns/user", std::stoi(pid)), O_RDONLY);
  holder.signal(SIGKILL);
  mount_attr attributes{.attr_set = MOUNT_ATTR_IDMAP,
                        .userns_fd = static_cast<uint64_t>(users.get())};
  const auto clone = [&] {
    return FileDescriptor(
        open_tree(AT_FDCWD, mount_point.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC));
  };
  const auto shift = [&](const FileDescriptor& tree) {
    return errno_of(mount_setattr(tree.get(), "", AT_EMPTY_PATH, &attributes, sizeof attributes));
  };
  ASSERT_TRUE(passes("chown 1000:1000 ."));
  {
    const FileDescriptor tree = clone();
    ASSERT_EQ(shift(tree), 0);
    ASSERT_EQ(mkdirat(tree.get(), "made", 0755), 0);
    struct stat seen{};
    ASSERT_EQ(fstatat(tree.get(), "made", &seen, 0), 0);
    EXPECT_EQ(seen.st_uid, 0U);
    EXPECT_EQ(status_of("made").st_uid, 1000U);
    EXPECT_EQ(status_of("made").st_gid, 1000U);
  }
  remount("noidmap");
  EXPECT_EQ(shift(clone()), EINVAL);
}

TEST_F(LinuxTest, FilefragCountsExtentsButTheKernelCannotSwapToAFile) {
  REQUIRE(loop_access());
  ASSERT_TRUE(passes(R"sh(
    echo tiny >tiny
    seq 9000 >plain
    truncate -s 1M hole
    head -c 64K /dev/zero >swap
    mkswap swap
    same "$(filefrag tiny plain hole | xargs)" 'tiny: 1 extent found plain: 1 extent found hole: 0 extents found')sh"));
  remount();
  EXPECT_TRUE(passes(R"sh(
    first_extent() { filefrag -e -b4096 $1 | awk '$1 == "0:" { print $2 + 0, $4 + 0 }'; }
    read -r index place < <(first_extent plain)
    cmp -n 4096 plain $IMAGE 0 $((place * 4096))
    read -r index place < <(first_extent swap)
    same $index 1)sh"));
}

TEST_F(LinuxTest, NorecoveryShowsTheLastCheckpointAndWritesNothing) {
  REQUIRE(loop_access());
  ASSERT_TRUE(passes("touch early"));
  remount();
  ASSERT_TRUE(passes("touch late; sync late"));
  crash();
  EXPECT_TRUE(passes(R"sh(
    touch -r image before
    refuses 'add ro' mount.lfs image mnt -o norecovery
    mount.lfs image mnt -o ro,norecovery
    trap 'umount mnt' EXIT
    same "$(ls mnt)" early
    refuses norecovery mount.lfs mnt -o remount,rw
    refuses Read-only touch mnt/new)sh"));
  EXPECT_TRUE(passes("test ! image -nt before"));
  mount();
  EXPECT_TRUE(passes("ls early late"));
}

TEST_F(LinuxTest, ASecondMountIsABindWithItsOwnFlags) {
  REQUIRE(loop_access());
  EXPECT_TRUE(passes(R"sh(
    cd $SCRATCH
    mkdir second third
    trap 'umount -q second third || true' EXIT
    refuses 'already mounted' mount.lfs image mnt
    mount.lfs image second -o ro,noexec
    mount.lfs image third
    echo text >third/file
    same $(<second/file) text
    refuses Read-only touch second/file
    findmnt -O noexec second
    umount third
    mount.lfs mnt -o remount,ro
    refuses 'mounted read-only' mount.lfs image third)sh"));
}

TEST_F(LinuxTest, WaitingEndsWithTheDaemonAndFailsIfThatDied) {
  EXPECT_EQ(run_program({"lfsctl", "wait", scratch.path()}).status, 2);
  Process waiting({"lfsctl", "wait", mount_point});
  EXPECT_FALSE(waiting.ends_within(std::chrono::milliseconds(100)));
  daemon().signal(SIGKILL);
  ASSERT_TRUE(waiting.ends_within(std::chrono::seconds(30)));
  EXPECT_EQ(waiting.result().status, 1);
  EXPECT_TRUE(waiting.result().errors.ends_with("mount it again\n")) << waiting.result().errors;
  crash();
}

// Until the mount dies, has the daemon drop pages that it must first write back.
[[noreturn]] void seek_through_dirty_pages(int file) {
  constexpr size_t kBytes = 256 * kKiB;
  std::signal(SIGBUS, _exit);
  void* bytes = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  while (ftruncate(file, 0) == 0 && ftruncate(file, kBytes) == 0) {
    std::memset(bytes, 'x', kBytes);
    lseek(file, 0, SEEK_DATA);
  }
  _exit(0);
}

TEST_F(LinuxTest, AKillWhilePagesAreBeingDroppedHangsNobody) {
  REQUIRE(loop_access());
  const pid_t seeker = fork();
  if (seeker == 0) {
    seek_through_dirty_pages(create("file").release());
  }
  // Only the thread that waits in the kernel does not stop.
  EXPECT_TRUE(passes(fmt::format("cd /; pid={}", daemon().id()) + R"sh(
    until kill -STOP $pid; sleep 0.02; grep -qs '^State:.D' /proc/$pid/task/*/status; do
      kill -CONT $pid
      sleep 0.01
    done)sh"));
  daemon().signal(SIGKILL);
  if (!daemon().ends_within(std::chrono::seconds(10))) {
    ADD_FAILURE() << "the daemon cannot be killed";
    umount2(mount_point.c_str(), MNT_FORCE);
  }
  waitpid(seeker, nullptr, 0);
  crash_and_mount();
}

}  // namespace
}  // namespace tracklfs::test
