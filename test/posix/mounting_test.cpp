#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <array>
#include <csignal>
#include <thread>

#include "control/socket/client.hpp"
#include "posix/posix_fixture.hpp"
#include "support/isolation.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

// Its scripts start their own daemons, which end with the test come what may.
class MountingTest : public PosixFixture {
 protected:
  void TearDown() override {
    PosixFixture::TearDown();
    for (const MountEntry& entry : read_mount_table()) {
      if (entry.directory.starts_with(scratch.path() + "/")) {
        run_program({"umount", "-l", entry.directory});
      }
    }
  }
};

// These make further mount namespaces.
using MountNamespaceTest = MountingTest;

TEST_F(MountingTest, FstabOptionsFsckAndRemountsAllWork) {
  REQUIRE(loop_access());
  format();
  EXPECT_TRUE(passes(R"sh(
    fsck.lfs -a image
    mount.lfs image mnt -n -o rw,defaults,nofail,_netdev,relatime,x-systemd.automount
    echo one >mnt/file
    mount.lfs image mnt -o remount,ro
    refuses Read-only touch mnt/file
    before=$(cksum <image)
    cat mnt/file
    sync -f mnt
    same "$(cksum <image)" "$before"
    mount.lfs image mnt -o remount,rw
    echo two >>mnt/file
    umount mnt

    mount.lfs image mnt -r
    mount --internal-only -o remount,rw mnt
    echo three >>mnt/file
    same "$(xargs <mnt/file)" 'one two three'
    umount mnt
    fsck.lfs -n image)sh"));
}

TEST_F(PosixTest, ARemountChangesWhichReadsMoveAccessTimes) {
  REQUIRE(root_rights());
  ASSERT_TRUE(passes("for name in a b c; do echo data >$name; done; touch -a -d @1000 a b c ."));
  remount();
  EXPECT_TRUE(passes(R"sh(
    mount.lfs $MNT -o remount,noatime
    cat a
    mount.lfs $MNT -o remount,nosuid
    cat b
    mount.lfs $MNT -o remount,relatime,nodiratime
    cat c
    ls
    same "$(stat -c %X a b . | xargs)" '1000 1000 1000'
    (( $(stat -c %X c) > 1000 ))
    mount.lfs $MNT -o remount,cache=1G 2>&1 | grep 'mount again')sh"));
}

TEST_F(PosixTest, AnImageMountsAgainWhileAProgramStillHoldsTheDeadMount) {
  const FileDescriptor held = create("file", O_SYNC);
  ASSERT_EQ(write(held.get(), "synced", 6), 6);
  crash();
  EXPECT_TRUE(fsck_is_clean());
  mount();
  EXPECT_EQ(errno_of(write(held.get(), "late", 4)), ENOTCONN);
  EXPECT_EQ(read_whole_file(at("file")), "synced");
}

TEST_F(MountingTest, TheImageIsWholeAndFreeTheMomentUmountReturns) {
  REQUIRE(loop_access());
  EXPECT_TRUE(passes(R"sh(
    mkdir 'a b,c'
    mklfs --size 64M 'my image'
    mount.lfs 'my image' 'a b,c/'
    head -c 20M /dev/urandom | tee expected >'a b,c/file'
    umount 'a b,c'
    cp 'my image' copy
    mount.lfs copy mnt
    cmp expected mnt/file
    umount mnt
    fsck.lfs -n copy)sh"));
}

TEST_F(MountingTest, ACrashedImageThatCannotBeWrittenIsMountedReadOnly) {
  REQUIRE(loop_access());
  format("64M");
  mount();
  ASSERT_TRUE(passes("echo synced >file; sync file"));
  crash();
  EXPECT_TRUE(passes(R"sh(
    before=$(cksum <image)
    mount.lfs image mnt -o ro
    same $(cat mnt/file) synced
    umount mnt
    touch locked
    mount --bind -o ro image locked
    mount.lfs locked mnt 2>&1 | grep -q read-only
    refuses 'cannot' mount.lfs locked mnt -o remount,rw
    refuses Read-only touch mnt/file
    same $(cat mnt/file) synced
    umount mnt
    same "$(cksum <image)" "$before")sh"));
}

TEST_F(MountingTest, WhatCannotBeMountedIsExplainedAndNothingIsWritten) {
  format("64M");
  EXPECT_TRUE(passes(R"sh(
    before=$(cksum <image)
    head -c 8M /dev/urandom >foreign
    head -c 8M image >truncated
    touch empty
    export TRACKLFS_SEARCH=$IMAGE
    for bad in missing foreign truncated empty mnt LABEL=missing; do refuses $bad mount.lfs $bad mnt; done
    refuses nowhere mount.lfs image nowhere
    refuses 'not a directory' mount.lfs image empty
    refuses 'no trackLFS volume' mount.lfs image mnt -o remount
    mount.lfs -f image mnt
    same "$(findmnt mnt)" ''
    same "$(cksum <image)" "$before")sh"));
  EXPECT_TRUE(exits_with(1, run_program({"mount.lfs", image, mount_point, "-o", "cache=lots"})));
  EXPECT_TRUE(exits_with(32, run_program({"mount.lfs", scratch / "foreign", mount_point})));
}

TEST_F(MountNamespaceTest, AMissingFuseDeviceIsExplained) {
  REQUIRE(root_rights());
  format("64M");
  EXPECT_TRUE(passes(R"sh(refuses modprobe unshare -m bash -c '
        mount -t tmpfs tmpfs /dev
        mknod /dev/null c 1 3
        mount.lfs image mnt')sh"));
}

TEST_F(MountNamespaceTest, WithoutLoopDevicesRootStillMountsAndTheDaemonLogsToSyslog) {
  REQUIRE(root_rights());
  format("64M");
  sockaddr_un address{.sun_family = AF_UNIX};
  (scratch / "log").copy(address.sun_path, sizeof address.sun_path - 1);
  const FileDescriptor syslog(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ASSERT_EQ(bind(syslog.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
  ASSERT_TRUE(passes(R"sh(
    unshare -m bash -ec '
      mkdir dev
      touch dev/{null,fuse}
      mount --bind /dev/null dev/null
      mount --bind /dev/fuse dev/fuse
      ln -s $SCRATCH/log dev/log
      mount --rbind dev /dev
      mount.lfs image mnt 2>warning
      trap "umount mnt" EXIT
      findmnt -no FSTYPE mnt >type'
    same $(cat type) fuse.lfs
    grep -q 'lfsctl umount' warning)sh"));
  std::string line(1024, '\0');
  pollfd arrival{.fd = syslog.get(), .events = POLLIN};
  ASSERT_EQ(poll(&arrival, 1, 60'000), 1);
  ASSERT_GT(recv(syslog.get(), line.data(), line.size(), 0), 0);
  EXPECT_NE(line.find("tracklfs["), std::string::npos) << line;
  EXPECT_NE(line.find("mounted on " + mount_point), std::string::npos) << line;
  EXPECT_TRUE(fsck_is_clean());
}

TEST_F(MountingTest, AVolumeIsFoundByLabelAndByUuid) {
  REQUIRE(loop_access());
  const std::string label = fmt::format("my disk {}", getpid());
  attach_loop("64M", {.sector_bytes = 4096});
  format("", {"-L", label});
  EXPECT_TRUE(passes("label='" + label + R"sh('
    export TRACKLFS_SEARCH=$DEVICE
    mount.lfs --identify $DEVICE >properties
    grep -qxF "ID_FS_LABEL_ENC=${label// /\\x20}" properties
    uuid=$(sed -n 's/^ID_FS_UUID=//p' properties)
    for name in "LABEL=$label" "UUID=${uuid^^}"; do
      mount.lfs "$name" mnt
      same $(findmnt -no SOURCE mnt) $DEVICE
      umount mnt
    done)sh"));
}

TEST_F(MountNamespaceTest, AnOrdinaryUserFormatsMountsAndUnmounts) {
  REQUIRE(root_rights() + installed({"fusermount3"}));
  // In a mount namespace of its own, with the /dev/fuse that distributions ship.
  EXPECT_TRUE(passes(R"sh(
    cp "$(command -v mklfs)" "$(command -v mount.lfs)" "$(command -v lfsctl)" .
    install -d -o 65534 home home/mnt
    export -f same as_nobody
    unshare -m bash -ec '
      mount -t tmpfs tmpfs mnt
      mknod -m 666 mnt/fuse c 10 229
      mount --bind mnt/fuse /dev/fuse
      trap "umount -ql home/mnt || true" EXIT
      as_nobody ./mklfs --size 64M home/image
      XDG_RUNTIME_DIR=/nowhere as_nobody ./mount.lfs home/image home/mnt -o noatime
      as_nobody env -i ./lfsctl health home/mnt
      ./lfsctl health home/mnt
      as_nobody bash -c "echo mine >home/mnt/file"
      as_nobody ./lfsctl umount home/mnt
      cp home/image copy')sh"));
  device = scratch / "copy";
  mount();
  EXPECT_EQ(read_whole_file(at("file")), "mine\n");
}

TEST_F(PosixTest, AnotherUserMayNotAdministerTheMount) {
  REQUIRE(root_rights());
  EXPECT_TRUE(passes(R"sh(
    cp "$(command -v lfsctl)" $SCRATCH
    refuses 'only root' as_nobody $SCRATCH/lfsctl clean $MNT
    refuses 'not permitted' as_nobody "$(command -v fstrim)" $MNT)sh"));
}

TEST_F(PosixTest, LfsctlNeedsTheDaemonsRunFolderAndNotItsNetwork) {
  REQUIRE(root_rights());
  EXPECT_TRUE(passes(R"sh(
    unshare --net lfsctl health $MNT
    refuses hidden unshare --mount bash -ec 'mount -t tmpfs tmpfs /run; lfsctl health $MNT')sh"));
}

TEST_F(MountNamespaceTest, AVolumeMountsEvenWhereNoSocketCanBeMade) {
  REQUIRE(root_rights());
  format("64M");
  EXPECT_TRUE(passes(R"sh(
    unshare --mount bash -ec '
      mount -t tmpfs -o ro tmpfs /run
      mount --bind $SCRATCH $SCRATCH
      mount --rbind /tmp /tmp
      mount -o remount,bind,ro /tmp
      cd $SCRATCH
      mount.lfs image mnt 2>warning
      trap "umount mnt" EXIT
      echo text >mnt/file'
    grep 'socket for lfsctl' warning)sh"));
}

TEST_F(PosixTest, FstrimReportsNoMoreThanDfHasFree) {
  REQUIRE(root_rights());
  EXPECT_TRUE(passes(R"sh(
    same "$(fstrim -v . | grep -oP '\(\K[0-9]+')" $(df --output=avail -B1 . | tail -n 1))sh"));
}

TEST_F(PosixTest, FstrimGivesAnImagesFreeSpaceBack) {
  REQUIRE(root_rights());
  ASSERT_TRUE(passes(R"sh(
    head -c 1M /dev/urandom | tee $SCRATCH/expected >kept
    head -c 30M /dev/zero >gone
    sync gone
    rm gone
    before=$(du -m $IMAGE | cut -f1)
    refuses Invalid fstrim --offset 1T .
    fstrim .
    (( $(du -m $IMAGE | cut -f1) < before - 20 )))sh"));
  remount();
  EXPECT_TRUE(passes("cmp kept $SCRATCH/expected"));
}

TEST_F(PosixTest, UnmountingSaysWhenTheVolumeStaysInUse) {
  REQUIRE(root_rights());
  const auto try_to_unmount = [](const std::string& directory) {
    try {
      ControlClient(tracklfs_mount_at(directory)).unmount();
      return 0;
    } catch (const Error& error) {
      return error.code();
    }
  };
  FileDescriptor file = create("file");
  EXPECT_EQ(try_to_unmount(mount_point), EBUSY);
  file = {};
  const std::string view = scratch.make_folder("view");
  ASSERT_TRUE(succeeds(run_program({"mount", "--bind", mount_point, view})));
  EXPECT_EQ(try_to_unmount(view), EBUSY);
  EXPECT_EQ(try_to_unmount(mount_point), 0);
  EXPECT_EQ(daemon().wait(60s).status, 0);
}

TEST_F(PosixTest, SigtermSavesWhatOnlyTheKernelHeldAndUnmounts) {
  const FileDescriptor file = create("file");
  ASSERT_EQ(ftruncate(file.get(), 6), 0);
  void* mapping = mmap(nullptr, 6, PROT_WRITE, MAP_SHARED, file.get(), 0);
  ASSERT_NE(mapping, MAP_FAILED);
  std::memcpy(mapping, "mapped", 6);
  daemon().signal(SIGTERM);
  EXPECT_TRUE(succeeds(daemon().wait(60s)));
  munmap(mapping, 6);
  ASSERT_FALSE(is_mount_point(mount_point));
  mount();
  EXPECT_EQ(read_whole_file(at("file")), "mapped");
}

TEST_F(PosixTest, SyncfsAndDirsyncMakeChangesDurable) {
  REQUIRE(loop_access());
  remount("commit=1h,dirsync");
  ASSERT_TRUE(passes("mkdir folder"));
  crash();
  mount("commit=1h");
  ASSERT_TRUE(passes("test -d folder"));
  if (!passes("{ echo 6.18; uname -r; } | sort -VC")) {
    GTEST_SKIP() << "FUSE passes on syncfs since Linux 6.18";
  }
  ASSERT_TRUE(passes("echo text >file; sync -f ."));
  crash_and_mount();
  EXPECT_EQ(read_whole_file(at("file")), "text\n");
}

TEST_F(PosixTest, AnIdleDaemonNeverWakes) {
  // The daemon looks at every change to its list of mounts, so the machine's must not reach that.
  REQUIRE(own_mount_namespace());
  ASSERT_TRUE(passes("mount --make-rprivate /"));
  ASSERT_TRUE(passes("echo text >file"));
  remount();
  const std::string count =
      fmt::format("cat /proc/{}/task/*/status | grep -w voluntary_ctxt_switches", daemon().id());
  EXPECT_TRUE(
      passes(fmt::format("for try in {{1..30}}; do before=$({0}); sleep 1.5; [[ $({0}) != "
                         "\"$before\" ]] || exit 0; done; false",
                         count)));
}

// The filter binds this thread, and the programs that it starts.
bool forbid_io_uring() {
  auto filter = std::to_array<sock_filter>({
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  });
  const sock_fprog program{filter.size(), filter.data()};
  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

TEST_F(MountingTest, EverythingWorksWhereIoUringIsForbidden) {
  REQUIRE(loop_access());
  std::thread([&] {
    ASSERT_TRUE(forbid_io_uring());
    EXPECT_TRUE(passes(R"sh(
      mklfs --size 64M image
      mount.lfs image mnt
      head -c 20M /dev/urandom | tee expected >mnt/file
      umount mnt
      mount.lfs image mnt
      cmp expected mnt/file
      umount mnt
      fsck.lfs -n image)sh"));
  }).join();
}

}  // namespace
}  // namespace tracklfs::test
