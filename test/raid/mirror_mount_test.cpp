// Mirrors through the real commands.
#include <deque>
#include <thread>

#include "device/image.hpp"
#include "raid/array_rig.hpp"
#include "support/mount_fixture.hpp"

namespace tracklfs::test {
namespace {

// Two loop devices, $A and $B, which are all that the commands may search.
class MirrorMount : public MountFixture {
 protected:
  void SetUp() override {
    REQUIRE(fuse_access());
    REQUIRE(loop_access());
    for (const char* name : {"A", "B"}) {
      create_image(scratch / name, 48 * kMiB);
      setenv(name, loops_.emplace_back(scratch / name).path().c_str(), 1);
    }
    device = member(0) + "," + member(1);
    setenv("TRACKLFS_SEARCH", device.c_str(), 1);
    EXPECT_HOLDS(said(0, "mklfs --mirror $A,$B"), "Mirror     2 members");
    mount();
    add_file("old", 12'000'000);
  }

  std::string member(size_t index) const { return loops_[index].path(); }

  std::string said(int status, const std::string& script) const {
    const ProcessResult result = shell(script);
    EXPECT_TRUE(exits_with(status, result)) << script;
    return result.output + result.errors;
  }

  // At a size of 0, every request to the member fails.
  void resize(const std::string& name, const std::string& size) const {
    said(0, fmt::format("truncate -s {1} $SCRATCH/{0}; losetup -c ${0}", name, size));
  }
  void unplug(const std::string& name) const {
    said(0, fmt::format("cp $SCRATCH/{0} $SCRATCH/{0}.kept", name));
    resize(name, "0");
  }
  void plug_in(const std::string& name) const {
    said(0, fmt::format("cp $SCRATCH/{0}.kept $SCRATCH/{0}; losetup -c ${0}", name));
  }

  void add_file(const std::string& name, size_t bytes) {
    files_[name] = seeded_text(files_.size(), bytes);
    write_whole_file(at(name), files_[name]);
    said(0, fmt::format("sync '{}'", name));
  }

  // It is unmounted before and after.
  void expect_files_on_each() {
    for (const char* absent : {"A", "B"}) {
      unplug(absent);
      mount("ro,degraded");
      for (const auto& [name, contents] : files_) {
        EXPECT_TRUE(read_whole_file(at(name)) == contents) << name << " without " << absent;
      }
      unmount();
      plug_in(absent);
    }
  }

  void write_without(const std::string& absent, const std::string& file) {
    unplug(absent);
    mount("degraded");
    add_file(file, 500'000);
    unmount();
    plug_in(absent);
  }

  std::map<std::string, std::string> files_;

 private:
  std::deque<LoopDevice> loops_;
};

TEST_F(MirrorMount, AMemberThatMissedAMountCatchesUpByItself) {
  unmount();
  write_without("B", "new");
  EXPECT_HOLDS(said(1, "lfsctl health $DEVICE"), "is out of date");
  mount();
  for (int tries = 0; tries < 600 && !succeeds(shell("lfsctl health $MNT")); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  said(0, "lfsctl health $MNT");
  unmount();
  EXPECT_TRUE(fsck_is_clean());
  expect_files_on_each();
}

TEST_F(MirrorMount, RebuildingOntoAMemberThatWasAbsentCopiesLittle) {
  const auto expect_little = [&](const std::string& command) {
    const std::string report = said(0, command + " --json");
    const std::string key = "\"written_bytes\": ";
    EXPECT_LT(std::stoull(report.substr(report.find(key) + key.size())), 7 * kMiB) << command;
  };
  remount();
  unplug("A");
  add_file("during", 500'000);
  EXPECT_HOLDS(said(1, "lfsctl health $MNT"), "the mirror is degraded");
  plug_in("A");
  expect_little("lfsctl rebuild $MNT --onto $A");
  said(0, "lfsctl health $MNT");
  unmount();
  write_without("B", "later");
  expect_little("lfsctl rebuild $DEVICE --onto $B");
  expect_files_on_each();
}

TEST_F(MirrorMount, HalvesThatWereWrittenApartAreRefusedAndTheAdviceWorks) {
  unmount();
  write_without("A", "on B");
  files_.erase("on B");
  write_without("B", "on A");
  for (const char* command : {"mount.lfs $DEVICE $MNT -o degraded", "mount.lfs $A $MNT",
                              "mount.lfs $A $MNT -o degraded"}) {
    EXPECT_HOLDS(said(32, command), "were each written without the other");
  }
  const std::string both = std::exchange(device, member(1));
  mount("ro,degraded");
  said(0, "test -e 'on B' -a ! -e 'on A'");
  unmount();
  device = both;
  EXPECT_HOLDS(said(1, "lfsctl rebuild $A --onto $B"), "-f erases it");
  said(0, "lfsctl rebuild $A --onto $B --force");
  expect_files_on_each();
}

TEST_F(MirrorMount, ARepairWithoutAMemberMakesItStale) {
  unmount();
  unplug("B");
  said(0, "dd if=/dev/zero of=$A bs=4K seek=1040 count=1 conv=fsync");
  said(1, "fsck.lfs -y --degraded $DEVICE");
  plug_in("B");
  EXPECT_HOLDS(said(32, "mount.lfs $DEVICE $MNT"), "is stale");
  said(0, "lfsctl rebuild $DEVICE --onto $B");
  expect_files_on_each();
}

TEST_F(MirrorMount, ScrubAndFsckRepairEitherCopy) {
  said(0, "dd if=/dev/urandom of=$A bs=64K seek=160 count=4 conv=fsync");
  said(0, "dd if=/dev/urandom of=$B bs=64K seek=180 count=4 conv=fsync");
  EXPECT_HOLDS(said(0, "lfsctl scrub $MNT --json"), "\"repaired_blocks\": 128");
  unmount();
  said(0, "dd if=/dev/urandom of=$B bs=64K seek=200 count=1 conv=fsync");
  EXPECT_HOLDS(said(4, "fsck.lfs -n $DEVICE"), "a bad copy: 16");
  said(1, "fsck.lfs -y $DEVICE");
  EXPECT_TRUE(fsck_is_clean());
  expect_files_on_each();
}

TEST_F(MirrorMount, FsckRestoresTheStartOfMembersThatWereOverwritten) {
  unmount();
  said(0, "dd if=/dev/zero of=$A bs=4M count=1 conv=fsync");
  EXPECT_HOLDS(said(4, "fsck.lfs -n $DEVICE"), "the labels at its start are gone");
  write_whole_file(scratch / "text", std::string(4 * kMiB, 'y'));
  said(0, "dd if=$SCRATCH/text of=$B conv=fsync bs=1M");
  EXPECT_HOLDS(said(32, "mount.lfs $DEVICE $MNT"), "fsck.lfs -y");
  said(1, "fsck.lfs -y $DEVICE");
  EXPECT_TRUE(fsck_is_clean());
  expect_files_on_each();
}

TEST_F(MirrorMount, AMemberThatIsFormattedAloneIsNoLongerOne) {
  unmount();
  EXPECT_HOLDS(said(1, "mklfs $B"), "a member of a trackLFS array");
  said(0, "mklfs -f $B; dd if=/dev/zero of=$B bs=1M count=1 conv=fsync");
  EXPECT_HOLDS(said(32, "mount.lfs $DEVICE $MNT"), "is not a member");
  EXPECT_HOLDS(said(2, "mklfs --mirror $A"), "2 or 3 members");
  EXPECT_HOLDS(said(2, "mklfs --mirror --raid5 $A,$B"), "only one of");
}

}  // namespace
}  // namespace tracklfs::test
