// A journal device, through the commands and real mounts.
#include <gtest/gtest.h>

#include "device/image.hpp"
#include "support/mount_fixture.hpp"

namespace tracklfs::test {
namespace {

class JournalDeviceMount : public MountFixture {
 protected:
  // `says WORDS COMMAND...` wants a failure that has those words.
  testing::AssertionResult works(const std::string& script) const {
    return succeeds(shell(R"(
      cd "$SCRATCH"; export TRACKLFS_SEARCH=${TRACKLFS_SEARCH-}
      says() { if "${@:2}" >said 2>&1 || ! grep -qF -- "$1" said; then cat said; return 1; fi; }
    )" + script));
  }
  void write_and_crash() {
    mount("journal_device=" + journal);
    ASSERT_TRUE(works(R"(echo kept | dd of="$MNT/file" conv=fsync)"));
    crash();
  }

  std::string journal = scratch / "Journal";
};

TEST_F(JournalDeviceMount, EveryCommandFindsOrRefusesIt) {
  format("64M", {"--journal-device", journal});
  write_and_crash();
  EXPECT_TRUE(works(R"(
    says 'is missing' mount.lfs image mnt
    says 'is missing' mount.lfs -o ro image mnt
    says 'nowhere is missing' mount.lfs -o journal_device=nowhere image mnt
    says 'image is the wrong' mount.lfs -o journal_device=image image mnt
    says 'is missing' mount.lfs -o journal_device=none image mnt
    says 'is missing' fsck.lfs -y image
    for command in stat health scrub clean upgrade; do says 'is missing' lfsctl $command image; done
    says 'is the journal device of' mount.lfs Journal mnt
    says 'holds the journal of' mklfs Journal
    uuid=$(mount.lfs --identify image | grep ID_FS_UUID=)
    mount.lfs --identify Journal | grep -x "$uuid"
    mount.lfs --identify Journal | grep -x ID_FS_TYPE=lfs_journal

    fsck.lfs --journal-device Journal image | grep 'will replay'
    lfsctl dump --journal-device Journal image journal | grep file
    lfsctl stat --json --journal-device Journal image | grep '"journal_device": "Journal"'
    cp Journal old
    TRACKLFS_SEARCH=old,Journal says 'both old and Journal' lfsctl stat image
    TRACKLFS_SEARCH=image,Journal lfsctl clean image
    TRACKLFS_SEARCH=old,Journal fsck.lfs image
    TRACKLFS_SEARCH=old says 'old is stale' mount.lfs image mnt)"));
  mount("ro,journal_device=" + journal);
  EXPECT_EQ(read_whole_file(at("file")), "kept\n");
  EXPECT_TRUE(works(R"(
    mount.lfs -o remount,rw "$MNT"
    echo more | dd of="$MNT/second" conv=fsync
    lfsctl health "$MNT"
    says 'unmount it' lfsctl journal drop image
    says 'in use' mklfs -f Journal)"));
}

TEST_F(JournalDeviceMount, GoingOnWithoutItSaysWhatIsLost) {
  format("64M", {"--journal-device", journal});
  write_and_crash();
  mount("ro,journal_device=none");
  EXPECT_TRUE(works(R"(test ! -e "$MNT/file")"));
  unmount();
  EXPECT_TRUE(works(R"(
    says 'loses every change after 2' lfsctl journal drop image
    says 'typo is missing' lfsctl journal drop --force --journal-device typo image
    lfsctl journal drop --force --json image | grep '"lost": "every change after'
    says 'has no journal device' mount.lfs -o journal_device=Journal image mnt)"));
  EXPECT_TRUE(fsck_is_clean());
  mount();
}

TEST_F(JournalDeviceMount, AVolumeWhoseStartIsOverwrittenIsRepairedWithItOrWithout) {
  format("64M", {"--journal-device", journal});
  write_and_crash();
  EXPECT_TRUE(works(R"(
    dd if=/dev/zero of=image bs=1M count=3 conv=notrunc
    cp image alone
    says 'is missing' fsck.lfs -y --journal-device none alone
    lfsctl journal drop --force alone
    fsck.lfs -y alone || test $? = 1
    fsck.lfs -y --journal-device Journal image || test $? = 1)"));
  mount("journal_device=" + journal);
  EXPECT_EQ(read_whole_file(at("file")), "kept\n");
}

TEST_F(JournalDeviceMount, AMirrorFindsItAmongBlockDevicesAndOutlivesIt) {
  REQUIRE(loop_access());
  create_image(journal, 16 * kMiB);
  const LoopDevice loop(journal);
  device = scratch / "a" + "," + scratch / "b";
  EXPECT_TRUE(works("export TRACKLFS_SEARCH=" + loop.path() + R"(
    mklfs --mirror --size 64M --journal-device $TRACKLFS_SEARCH a,b
    mount.lfs a,b mnt
    trap 'lfsctl umount mnt' EXIT
    lfsctl stat mnt | grep "Journal device *$TRACKLFS_SEARCH"
    echo before | dd of=mnt/before conv=fsync
    truncate -s 0 Journal
    losetup --set-capacity $TRACKLFS_SEARCH
    echo after | dd of=mnt/after conv=fsync
    says 'the journal device has failed' lfsctl health mnt
    trap - EXIT
    lfsctl umount mnt
    lfsctl journal drop a,b | grep 'Lost *nothing')"));
  mount();
  EXPECT_EQ(read_whole_file(at("before")) + read_whole_file(at("after")), "before\nafter\n");
}

TEST_F(JournalDeviceMount, ADriveKeepsItAndItsCommitsWhenItBecomesAMirror) {
  format("64M", {"--journal-device", journal});
  write_and_crash();
  EXPECT_TRUE(works(R"(
    truncate -s 64M second
    lfsctl attach --journal-device Journal image second
    fsck.lfs --journal-device Journal image,second)"));
  device = scratch / "second";
  mount("degraded,journal_device=" + journal);
  EXPECT_EQ(read_whole_file(at("file")), "kept\n");
}

TEST_F(JournalDeviceMount, AVolumeGainsOneAndDropsIt) {
  format("64M");
  EXPECT_TRUE(works(R"(
    mklfs -q --size 32M Journal
    truncate -s 1M small
    says 'too small' lfsctl journal add image small
    says 'cannot also hold' lfsctl journal add image ./image
    says 'cannot also hold' mklfs -f --journal-device ./image image
    says 'too small' mklfs --size 32M --journal-device small new
    test ! -e new
    says 'holds a trackLFS volume' lfsctl journal add image Journal
    lfsctl journal add -f image Journal
    says 'already' lfsctl journal add -f image Journal)"));
  write_and_crash();
  EXPECT_TRUE(works(R"(
    lfsctl journal drop --journal-device Journal image | grep 'Lost *nothing'
    says 'not a trackLFS volume' mount.lfs --identify Journal)"));
  mount();
  EXPECT_EQ(read_whole_file(at("file")), "kept\n");
}

TEST_F(JournalDeviceMount, AMountWaitsForALateOne) {
  format("64M", {"--journal-device", journal});
  EXPECT_TRUE(works(R"(
    mv Journal late
    TRACKLFS_SEARCH=Journal mount.lfs -o wait=60s image mnt 2>log &
    until grep -q waiting log; do kill -0 $!; sleep 0.05; done
    mv late Journal
    wait $!
    lfsctl umount mnt)"));
}

}  // namespace
}  // namespace tracklfs::test
