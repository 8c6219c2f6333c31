// How trackLFS's drives look to other tools, with the commands of docs/other-tools.md.
#include <boost/algorithm/string/replace.hpp>

#include <filesystem>

#include "lfsctl/fixture.hpp"

namespace tracklfs::test {
namespace {

class OtherTools : public Lfsctl {
 protected:
  std::string example(const std::string& heading) const {
    std::string text = manual_example("docs/other-tools.md", heading);
    boost::replace_all(text, "/usr/share/tracklfs/magic",
                       std::filesystem::absolute("packaging/tracklfs.magic").native());
    boost::replace_all(text, "/dev/sdb1", device);
    boost::replace_all(text, "/srv/data", mount_point);
    return text;
  }

  void make_every_kind(const std::string& size) const {
    ASSERT_TRUE(succeeds(shell(fmt::format(R"sh(
      mklfs --geometry none --size {0} -L data image
      mklfs --geometry none --size {0} --raid5 a,b,c
      mklfs --geometry none --size {0} --mirror d,e
      truncate -s {0} journal g
      mklfs --geometry none --size {0} --journal-device journal served
      mklfs --geometry none --size {0} f; lfsctl attach f g)sh",
                                           size))));
  }
};

TEST_F(OtherTools, AskBeforeTheyOverwriteAnyOfOurDrives) {
  REQUIRE(installed({"mkfs.xfs", "mkfs.btrfs", "blkid", "partx"}));
  make_every_kind("320M");
  EXPECT_TRUE(succeeds(shell(R"sh(
    set +o pipefail
    for drive in image a e journal f g; do
      mkfs.xfs $drive 2>&1 | grep 'partition table'
      mkfs.btrfs $drive 2>&1 | grep 'partition table'
      test -z "$(blkid -p -s TYPE -o value $drive)$(partx -g $drive)"
      mklfs $drive 2>&1 | grep trackLFS | grep -v partition
    done
    fsck.lfs -n image)sh")));
}

TEST_F(OtherTools, FileNamesEachKindWithTheMagicFile) {
  REQUIRE(installed({"file"}));
  make_every_kind("32M");
  const std::string command = example("Recognising a drive");
  const auto described = [&](const std::string& name) {
    const ProcessResult result = shell(boost::replace_all_copy(command, device, name));
    EXPECT_EQ(result.errors, "");
    return result.output.substr(0, result.output.find(", UUID"));
  };
  EXPECT_EQ(shell(command).output,
            fmt::format("{}: trackLFS volume, version 1, UUID={}, label \"data\"\n", device,
                        ask({"stat", device}).at("uuid").get<std::string>()));
  EXPECT_EQ(described("b"), "b: trackLFS array member, version 2, number 2 of 3, RAID-5");
  EXPECT_EQ(described("d"), "d: trackLFS array member, version 2, number 1 of 2, mirror");
  EXPECT_EQ(described("journal"), "journal: trackLFS journal device");
}

TEST_F(OtherTools, WipeLeavesNothingThatAnyOfOurCommandsWouldFind) {
  make_every_kind("32M");
  mount();
  EXPECT_TRUE(says(0, "superblock at offset 0", {"wipe", image}));
  EXPECT_TRUE(says(1, "in use", {"wipe", "--force", scratch / "a", image}));
  unmount();
  EXPECT_TRUE(says(0, "good", {"health", fmt::format("{0}/a,{0}/b,{0}/c", scratch.path())}));
  EXPECT_TRUE(succeeds(shell(example("Erasing the signatures") + R"sh(
    set +o pipefail
    lfsctl wipe -f a,b,c d e f g journal served
    for drive in image a b c d e f g journal served; do
      lfsctl wipe $drive | grep 'no signature'
      fsck.lfs -y $drive 2>&1 | grep 'not a trackLFS volume'
    done
    mklfs --geometry none --mirror --journal-device journal a,f
    mkfs.ext4 -qF image
    lfsctl wipe -f image 2>&1 | grep 'holds ext4')sh")));
}

TEST_F(OtherTools, AfterWipefsTheVolumeStillMountsAndIsMarkedAgain) {
  REQUIRE(installed({"wipefs"}));
  format("32M");
  ASSERT_TRUE(succeeds(shell("wipefs -af $IMAGE; test -z \"$(wipefs $IMAGE)\"")));
  mount();
  unmount();
  EXPECT_TRUE(succeeds(shell("wipefs $IMAGE | grep dos")));
  EXPECT_TRUE(fsck_is_clean());
}

// Both leave the second superblock, and the start of the first.
TEST_F(OtherTools, FsckSparesPartitionsAndSwapThatWereMadeOverAVolume) {
  REQUIRE(installed({"sfdisk", "mkswap", "wipefs"}));
  EXPECT_TRUE(succeeds(shell(R"sh(
    set +o pipefail
    mklfs --geometry none --size 32M parted; cp parted swap
    echo ,20M | sfdisk parted
    mkswap swap
    for drive in parted swap; do
      cp $drive before
      fsck.lfs -y $drive 2>&1 | grep 'made over a trackLFS volume'
      cmp $drive before
      wipefs -af $drive
      fsck.lfs -y $drive || (($? == 1))
      fsck.lfs -n $drive
    done)sh")));
}

// mount(8) finds its helpers in /sbin, so that and /etc are covered up for the while.
TEST_F(OtherTools, MountNeedsNoTypeOnceItIsListed) {
  REQUIRE(loop_access());
  attach_loop("32M");
  format("", {"--geometry", "none"});
  EXPECT_TRUE(succeeds(shell(R"sh(
    mkdir helpers etc
    ln -s "$(command -v mount.lfs)" helpers/mount.lfs
    cp /etc/ld.so.cache etc
    export HELPERS=$SCRATCH/helpers
    unshare --mount bash -ec '
      mount --bind $HELPERS /sbin; mount --bind etc /etc
      exec bash -e' <<'END'
    trap 'lfsctl umount $MNT' EXIT
    )sh" + example("Mounting without -t") +
                             "findmnt -t fuseblk.lfs $MNT\nEND")));
}

}  // namespace
}  // namespace tracklfs::test
