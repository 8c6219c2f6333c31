// What mount(8) and boot ask of mount.lfs. test/guest tries the rest under a real systemd.
#include <sys/mount.h>

#include "posix/posix_fixture.hpp"

namespace tracklfs::test {
namespace {

// Its scripts mount on mnt by themselves.
class MountHelperTest : public PosixFixture {
 protected:
  void TearDown() override {
    run_program({"umount", "-ql", mount_point});
    PosixFixture::TearDown();
  }

  // `mount_until_waiting OPERANDS...` returns once the mount has found a drive missing.
  testing::AssertionResult passes_with_array(const std::string& script) const {
    return passes(R"sh(
      uuid=0b5e6c1a-7c1f-4a52-9d0e-3f6a1c2b8e47
      mklfs --size 16M --raid5 -U $uuid -L pool a,b,c
      export TRACKLFS_SEARCH=$SCRATCH/a,$SCRATCH/b,$SCRATCH/c
      mount_until_waiting() {
        : >said
        mount.lfs "$@" 2>said &
        until grep -q 'waiting up to' said; do kill -0 $!; sleep 0.02; done
      }
      )sh" + script);
  }
};

TEST_F(MountHelperTest, ALateMemberIsWaitedForHoweverTheArrayIsNamed) {
  REQUIRE(loop_access());
  EXPECT_TRUE(passes_with_array(R"sh(
    for name in uuid=$uuid LABEL=pool a,b,c; do
      mv c late
      mount_until_waiting $name mnt -o wait=2m,degraded
      mv late c
      wait $!
      lfsctl health mnt
      umount mnt
    done
    mkdir away
    mv a b c away
    mount_until_waiting uuid=$uuid mnt -o wait=2m
    mv away/* .
    wait $!
    umount mnt)sh"));
}

TEST_F(MountHelperTest, AnUnmountWhileTheDaemonStartsIsACleanEnd) {
  REQUIRE(root_rights());
  format("16M", {"--geometry", "none"});
  for (int round = 0; round < 5; ++round) {
    Process starting({"mount.lfs", device, mount_point, "-o", "foreground"});
    while (umount(mount_point.c_str()) != 0 && !starting.ends_within(Duration::zero())) {
    }
    ASSERT_TRUE(succeeds(starting.wait(std::chrono::minutes(1))));
  }
  EXPECT_TRUE(fsck_is_clean());
}

TEST_F(MountHelperTest, TheWaitEndsAndADroppedMemberIsNotWaitedFor) {
  REQUIRE(loop_access());
  EXPECT_TRUE(passes_with_array(R"sh(
    rm c
    refuses 'member 3 of 3 is missing' mount.lfs uuid=$uuid mnt -o wait=10ms
    mount.lfs uuid=$uuid mnt -o wait=10ms,degraded
    umount mnt
    mount.lfs uuid=$uuid mnt -o wait=1h,degraded 2>said
    umount mnt
    same "$(grep -c waiting said)" 0)sh"));
}

TEST_F(MountHelperTest, AVolumeIsMountedInTheNamespaceThatIsNamed) {
  REQUIRE(loop_access());
  format("64M");
  EXPECT_TRUE(passes(R"sh(
    coproc unshare -m bash -c 'echo; read'
    other=$COPROC_PID
    read -u ${COPROC[0]}
    trap 'nsenter -t $other -m umount -q $MNT || true; kill $other' EXIT
    for name in $other /proc/$other/ns/mnt; do
      mount.lfs $IMAGE $MNT -N $name
      same "$(findmnt mnt)" ''
      mount.lfs $MNT -N $name -o remount,ro
      same $(findmnt -N $other -no FSTYPE -O ro $MNT) fuseblk.lfs
      nsenter -t $other -m umount $MNT
    done
    refuses 'no mount namespace' mount.lfs $IMAGE $MNT -N $IMAGE)sh"));
}

TEST_F(MountHelperTest, ARemountThatCannotReachTheDaemonLeavesTheVolumeWritable) {
  REQUIRE(loop_access());
  format("64M");
  EXPECT_TRUE(passes(R"sh(
    cut_off() { unshare -mn bash -c 'mount -t tmpfs tmpfs /run; exec "$@"' - "$@"; }
    mount.lfs image mnt
    refuses 'did not confirm' cut_off mount.lfs mnt -o remount,rw,noatime
    touch mnt/file
    refuses 'did not confirm' cut_off mount.lfs mnt -o remount,ro
    refuses Read-only touch mnt/file
    refuses mnt cut_off mount.lfs mnt -o remount,rw
    refuses Read-only touch mnt/file
    umount mnt)sh"));
}

TEST_F(MountHelperTest, AMountThatSyncfsDoesNotReachSaysSoAndCanStillBeKilled) {
  REQUIRE(loop_access());
  format("64M");
  EXPECT_TRUE(passes(R"sh(
    unshare -m bash -ec '
      mount --bind /dev/null /dev/loop-control
      mount.lfs image mnt -o foreground 2>said &
      until grep -q "mounted on" said; do kill -0 $!; sleep 0.02; done
      echo unsynced >mnt/file
      kill -KILL $!
      wait $! || umount -l mnt'
    grep 'syncfs .* does not wait for this mount; sync and fsync do' said
    fsck.lfs -n image)sh"));
}

TEST_F(PosixTest, UnderTheSyncOptionEveryKindOfChangeIsDurableAtOnce) {
  remount("commit=1h,sync");
  for (const auto& [change, check] :
       {std::pair{"echo text >file", "same $(<file) text"},
        {"chmod 600 file", "same $(stat -c %a file) 600"},
        {"truncate -s 2 file", "same $(<file) te"},
        {"fallocate -l 8K file", "same $(stat -c %s file) 8192"},
        {"setfattr -n user.a -v b file", "getfattr -n user.a file"},
        {"setfattr -x user.a file", "refuses 'No such attribute' getfattr -n user.a file"}}) {
    ASSERT_TRUE(passes(change));
    crash();
    mount("commit=1h,sync");
    EXPECT_TRUE(passes(check)) << change;
  }
}

}  // namespace
}  // namespace tracklfs::test
