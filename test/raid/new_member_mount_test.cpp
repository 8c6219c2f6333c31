// lfsctl replace and attach, as an administrator runs them.
#include <filesystem>

#include "raid/array_rig.hpp"
#include "support/mount_fixture.hpp"

namespace tracklfs::test {
namespace {

class NewMembers : public MountFixture {
 protected:
  // In the scratch folder, whether or not something is mounted.
  std::string says(int status, const std::string& script) const {
    const ProcessResult result = shell("cd $SCRATCH; " + script);
    EXPECT_TRUE(exits_with(status, result)) << script;
    return result.output + result.errors;
  }

  void mount_drives(const Words& names, const std::string& options = "") {
    device.clear();
    for (const std::string& name : names) {
      device += (device.empty() ? "" : ",") + scratch / name;
    }
    mount(options);
  }

  void add_file(const std::string& name, size_t bytes) {
    files_[name] = seeded_text(files_.size(), bytes);
    write_whole_file(at(name), files_[name]);
  }

  void fill_up() {
    for (uint64_t bytes = 2'000'000; bytes > 10'000; bytes /= 4) {
      while (std::filesystem::space(mount_point).available > bytes + 50'000) {
        add_file(fmt::format("file{}", files_.size()), bytes);
      }
    }
  }

  void expect_files_on(const Words& names) {
    mount_drives(names, "ro,degraded");
    for (const auto& [name, contents] : files_) {
      EXPECT_TRUE(read_whole_file(at(name)) == contents) << name;
    }
    unmount();
  }

 private:
  std::map<std::string, std::string> files_;
};

TEST_F(NewMembers, EveryMemberOfAFullArrayIsReplacedMountedOrNot) {
  says(0, "mklfs --size 20M --raid5 a,b,c; truncate -s 20M d e f");
  mount_drives({"a", "b", "c"});
  fill_up();
  EXPECT_HOLDS(says(0, "lfsctl replace mnt ./b --with d --json"), "\"member\": 2");
  says(0, "lfsctl replace mnt 3 --with e; lfsctl health mnt");
  crash();
  says(0, "lfsctl replace a,d,e a --with f; fsck.lfs -n d,e,f");
  says(32, "mount.lfs --identify b");
  expect_files_on({"d", "e"});
  expect_files_on({"d", "f"});
}

TEST_F(NewMembers, AMirrorMovesToADriveOfAnotherModelAndFollowsItsTracks) {
  says(0, "mklfs --size 32M --mirror a,b --segment-size 96K; truncate -s 64M c");
  mount_drives({"a", "b"});
  add_file("before", 300'000);
  EXPECT_HOLDS(says(0, "lfsctl replace mnt a --with sim:atlas10k:c --json"),
               "\"aligned_share\": 1.0");
  add_file("after", 300'000);
  says(0, "fstrim mnt; lfsctl scrub mnt");
  unmount();
  expect_files_on({"c"});
  says(0, "truncate -s 64M d; lfsdisk probe sim:atlas10k2:d -o profile");
  EXPECT_HOLDS(says(0, "lfsctl rebuild c --onto sim:atlas10k2:d --geometry profile"),
               "On its tracks");
  expect_files_on({"d"});
}

TEST_F(NewMembers, ReplaceRefusesWhatIsWrongAndChangesNothing) {
  says(0, "mklfs --size 24M --mirror a,b; mklfs --size 24M -L other used; truncate -s 8M small");
  says(0, "truncate -s 24M blank; cksum a b used small blank > sums");
  EXPECT_HOLDS(says(2, "lfsctl replace a,b a"), "--with DEVICE");
  EXPECT_HOLDS(says(1, "lfsctl replace a,b used --with blank"), "used: is not a member");
  EXPECT_HOLDS(says(1, "lfsctl replace a,b 3 --with blank"), "3: is no member");
  EXPECT_HOLDS(says(1, "lfsctl replace a,b 0 --with blank"), "0: is no member");
  EXPECT_HOLDS(says(1, "lfsctl replace a,b a --with b -f"), "is member 2 of this array");
  EXPECT_HOLDS(says(1, "lfsctl replace a,b a --with a -f"), "is member 1 of this array");
  EXPECT_HOLDS(says(1, "lfsctl replace a,b a --with used"), "labelled 'other'");
  EXPECT_HOLDS(says(1, "lfsctl replace a,b a --with small"), "too small");
  EXPECT_HOLDS(says(1, "lfsctl replace a,b a --with blank --geometry absent"), "absent");
  EXPECT_HOLDS(says(1, "lfsctl replace a a --with blank"), "member 2 of 2 is missing");
  EXPECT_HOLDS(says(1, "lfsctl replace used 1 --with blank"), "lfsctl attach");
  says(0, "cksum a b used small blank | cmp - sums");
}

TEST_F(NewMembers, AFullDriveBecomesAMirrorOfTwoAndThenOfThree) {
  says(0, "mklfs --size 24M -L data a; truncate -s 24M b c d");
  mount_drives({"a"});
  fill_up();
  EXPECT_HOLDS(says(1, "lfsctl attach mnt b"), "unmount it");
  says(0, "sync mnt/*");
  crash();
  says(0, "lfsctl attach a b; lfsctl health a,b; fsck.lfs -n a,b");
  EXPECT_HOLDS(says(0, "mount.lfs --identify a"), "ID_FS_LABEL=data");
  EXPECT_HOLDS(says(1, "lfsctl attach a c"), "member 2 is missing");
  expect_files_on({"b"});

  says(0, "lfsctl attach a,b c --prepare");
  mount_drives({"a", "b", "c"});
  add_file("file0", 500'000);
  says(0, "lfsctl attach mnt c; lfsctl health mnt; lfsctl clean mnt; lfsctl scrub mnt");
  EXPECT_HOLDS(says(1, "lfsctl attach mnt d"), "the most");
  says(0, "lfsctl replace mnt a --with d");
  unmount();
  EXPECT_HOLDS(says(32, "mount.lfs a mnt"), "not a trackLFS volume");
  says(0, "fsck.lfs -n b,c,d");
  expect_files_on({"c"});
  expect_files_on({"d"});
}

TEST_F(NewMembers, ADriveWithAJournalDeviceKeepsItAsAMirror) {
  says(0, "truncate -s 24M a b j; mklfs a --journal-device j");
  says(0, "lfsctl attach a b --journal-device j");
  const std::string journal = "journal_device=" + scratch / "j";
  mount_drives({"a", "b"}, journal);
  says(0, "echo text > mnt/file; sync mnt/file");
  crash();
  mount_drives({"b"}, "degraded," + journal);
  says(0, "grep -q text mnt/file");
}

TEST_F(NewMembers, AStripedMirrorGainsAThirdCopy) {
  says(0, "mklfs --size 24M --mirror a,b; truncate -s 24M c");
  mount_drives({"a", "b"});
  add_file("file", 1'000'000);
  unmount();
  says(0, "lfsctl attach a,b c; lfsctl health a,b,c");
  expect_files_on({"c"});
}

TEST_F(NewMembers, AMemberThatIsOutOfDateIsNeitherPreferredNorDisplaced) {
  says(0, "mklfs --size 24M --mirror a,b; truncate -s 24M c");
  mount_drives({"b"}, "degraded");
  add_file("file", 1'000'000);
  unmount();
  says(0, "cksum a b c > sums");
  EXPECT_HOLDS(says(1, "lfsctl rebuild a --onto b"), "-f erases it");
  EXPECT_HOLDS(says(1, "lfsctl attach a,b c"), "is out of date");
  says(0, "cksum a b c | cmp - sums");
  says(0, "lfsctl attach a,b a; lfsctl attach a,b c");
  expect_files_on({"a"});
  expect_files_on({"c"});
}

TEST_F(NewMembers, AnAttachedMirrorOutlivesTheLossOfBothDrivesLabels) {
  says(0, "mklfs --size 32M a; truncate -s 32M b");
  mount_drives({"a"});
  add_file("file", 1'000'000);
  unmount();
  says(0,
       "lfsctl attach a b; for m in a b; do dd if=/dev/zero of=$m bs=256K count=1 conv=notrunc; "
       "done");
  expect_files_on({"a", "b"});
  EXPECT_EQ(says(0, "lfsctl health a,b; mount.lfs a,b mnt; umount mnt; fsck.lfs -n a,b")
                .find("truncated"),
            std::string::npos);
}

TEST_F(NewMembers, AttachRefusesWhatIsWrongAndChangesNothing) {
  says(0, "mklfs --size 24M a; mklfs --size 24M -L other used; truncate -s 23M small");
  says(0, "mklfs --size 20M --raid5 x,y,z; cksum a used small x > sums");
  EXPECT_HOLDS(says(1, "lfsctl attach a used"), "labelled 'other'");
  EXPECT_HOLDS(says(1, "lfsctl attach a small"), "too small");
  EXPECT_HOLDS(says(1, "lfsctl attach a absent"), "absent");
  EXPECT_HOLDS(says(1, "lfsctl attach a a -f"), "in use");
  EXPECT_HOLDS(says(1, "lfsctl attach x,y,z small"), "RAID-5");
  says(0, "cksum a used small x | cmp - sums");
}

TEST_F(NewMembers, VolumesOfTheFirstReleaseBecomeMirrors) {
  REQUIRE(installed({"getfattr"}));
  const std::string golden = std::filesystem::absolute("test/golden");
  for (const char* name : {"clean", "crashed"}) {
    SCOPED_TRACE(name);
    says(0, fmt::format("rm -f copy; tar xzf '{}/format-1/{}.tar.gz'", golden, name));
    says(0, "truncate -r disk.img copy; lfsctl attach disk.img copy");
    says(0, "lfsctl clean disk.img,copy; lfsctl scrub disk.img,copy; fsck.lfs -n disk.img,copy");
    mount_drives({"copy"}, "ro,degraded");
    says(0, fmt::format("'{}/describe.sh' mnt | diff contents.txt -", golden));
    unmount();
  }
}

}  // namespace
}  // namespace tracklfs::test
