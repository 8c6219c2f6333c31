// lfsctl snapshot, and what programs see of snapshots through a mount.
#include <sys/mman.h>
#include <sys/statvfs.h>

#include <map>

#include "lfsctl/fixture.hpp"

namespace tracklfs::test {
namespace {

class LfsctlSnapshot : public Lfsctl {
 protected:
  void SetUp() override {
    REQUIRE(fuse_access());
    Lfsctl::SetUp();
    format("64M");
    mount();
  }

  void take(const std::string& name) const { ask({"snapshot", "create", device, name}); }

  Words names() const {
    Words all;
    const Json listed = ask({"snapshot", "list", device});
    for (const Json& snapshot : listed.at("snapshots")) {
      all.push_back(snapshot.at("name"));
    }
    return all;
  }

  uint64_t available() const {
    struct statvfs space{};
    EXPECT_EQ(statvfs(mount_point.c_str(), &space), 0);
    return space.f_bavail * space.f_frsize;
  }

  testing::AssertionResult is_refused(const std::string& script, const std::string& why) const {
    const ProcessResult result = shell("export LC_ALL=C; " + script);
    if (result.status == 0 || result.errors.find(why) == std::string::npos) {
      return testing::AssertionFailure() << script << " said: " << result.errors;
    }
    return testing::AssertionSuccess();
  }
};

TEST_F(LfsctlSnapshot, TheKernelSeesEachOneComeAndGo) {
  EXPECT_TRUE(succeeds(shell(R"sh(
    echo first >file
    test ! -e .snapshots
    lfsctl snapshot create . one
    test "$(ls .snapshots)" = one
    test ! -e .snapshots/two
    echo second >file
    cd .snapshots/one
    lfsctl snapshot create "$MNT" two
    test "$(env pwd -P)" = "$MNT/.snapshots/one"
    cd "$MNT"
    test "$(echo $(ls .snapshots) $(cat .snapshots/*/file))" = 'one two first second'
    lfsctl snapshot delete . one
    test ! -e .snapshots/one/file
    test "$(ls .snapshots)" = two
    echo third >file
    lfsctl snapshot create . one
    test "$(cat .snapshots/one/file)" = third)sh")));
  crash();
  EXPECT_EQ(names(), (Words{"two", "one"}));
}

TEST_F(LfsctlSnapshot, WalkingTheRootLeavesThemOut) {
  REQUIRE(installed({"rsync"}));
  write_whole_file(at("file"), seeded_text(1, kMiB));
  const std::string walk = R"(find . | sort; du -s .; rsync -rn --out-format=%n . "$SCRATCH/to")";
  const ProcessResult before = shell(walk);
  ASSERT_TRUE(succeeds(before));
  take("one");
  EXPECT_EQ(shell("find .snapshots").output, ".snapshots\n.snapshots/one\n.snapshots/one/file\n");
  EXPECT_EQ(shell(walk).output, before.output);
}

TEST_F(LfsctlSnapshot, NothingInOneCanBeChanged) {
  REQUIRE(installed({"setfacl", "setfattr"}));
  ASSERT_TRUE(succeeds(shell("mkdir folder; echo text >file; setfattr -n user.a -v 1 file")));
  take("one");
  for (const bool kernel_sends_opens : {false, true}) {
    SCOPED_TRACE(kernel_sends_opens);
    for (const std::string change :
         {"echo x >file",
          "env echo x >>file",
          "env echo x 1<>file",
          "truncate -s 9 file",
          "dd if=/dev/zero of=file bs=4k count=1 oflag=direct conv=notrunc",
          "fallocate -l 1M file",
          "fallocate -p -l 4k file",
          "chmod 600 file",
          "touch -c file",
          "rm -f file",
          "rmdir folder",
          "mkdir new",
          "mkfifo new",
          "ln -s file new",
          "ln file new",
          "mv file new",
          "mv file \"$MNT/new\"",
          "mv \"$MNT/file\" new",
          "mv folder \"$MNT/new\"",
          "setfattr -n user.b -v 1 file",
          "setfattr -x user.a file",
          "setfacl -m u:7:r file"}) {
      EXPECT_TRUE(is_refused("cd .snapshots/one; " + change, "Read-only file system"));
    }
    for (const std::string change :
         {"mkdir .snapshots/new", "rmdir .snapshots/one", "mv .snapshots/one .snapshots/two",
          "chmod 777 .snapshots", "rmdir .snapshots", "mv .snapshots other",
          "mv -T folder .snapshots", "ln .snapshots/one/file new"}) {
      EXPECT_TRUE(is_refused(change, ""));
    }
    EXPECT_EQ(shell("ls . .snapshots/one; cat .snapshots/one/file; sync .snapshots/one/*").output,
              ".:\nfile\nfolder\n\n.snapshots/one:\nfile\nfolder\ntext\n");
    EXPECT_EQ(ask({"health", mount_point}).at("healthy"), true);
    remount();
  }
  EXPECT_TRUE(is_refused(": >>.snapshots/one/file", "Read-only file system"));
  unmount();
  EXPECT_TRUE(fsck_is_clean());
}

TEST_F(LfsctlSnapshot, PermissionsAndAclsHoldAsTheyDid) {
  REQUIRE(geteuid() == 0 ? installed({"setfacl"}) : "it needs root");
  ASSERT_TRUE(succeeds(shell(R"sh(
    mkdir -m 700 closed
    echo text | tee closed/file secret shared
    chmod 600 secret shared
    setfacl -m u:1234:r shared
    lfsctl snapshot create . one
    chmod 755 closed secret
    setfacl -b shared)sh")));
  const std::string cat = "setpriv --reuid 1234 --regid 1234 --clear-groups cat ";
  EXPECT_TRUE(succeeds(shell(cat + ".snapshots/one/shared secret closed/file")));
  for (const char* path : {"shared", ".snapshots/one/secret", ".snapshots/one/closed/file"}) {
    EXPECT_TRUE(is_refused(cat + path, "Permission denied"));
  }
}

TEST_F(LfsctlSnapshot, ItHasWhatAMappingStoredAndTakesNoStoreItself) {
  const auto with_store = [](const std::string& path, char letter, const auto& then) {
    const FileDescriptor file = FileDescriptor::open(path, O_RDWR);
    void* page = mmap(nullptr, kBlockBytes, PROT_WRITE, MAP_SHARED, file.get(), 0);
    ASSERT_NE(page, MAP_FAILED);
    *static_cast<char*>(page) = letter;
    then(page);
    munmap(page, kBlockBytes);
  };
  write_whole_file(at("file"), "aaa");
  with_store(at("file"), 'b', [&](void*) { take("one"); });
  EXPECT_EQ(read_whole_file(at(".snapshots/one/file")), "baa");

  with_store(at(".snapshots/one/file"), 'c',
             [](void* page) { EXPECT_NE(msync(page, kBlockBytes, MS_SYNC), 0); });
  EXPECT_TRUE(succeeds(shell("until grep -q baa .snapshots/one/file; do sleep 0.01; done")));
  EXPECT_EQ(ask({"health", mount_point}).at("healthy"), true);
}

TEST_F(LfsctlSnapshot, ItsFilesCanBeCopiedAndInspectedButNotDefragmented) {
  const std::string contents = scatter("file", kMiB, 50);
  ASSERT_TRUE(succeeds(shell("truncate -s 8M sparse; echo end >>sparse")));
  take("one");
  write_whole_file(at("file"), "new");
  const FileDescriptor from = FileDescriptor::open(at(".snapshots/one/file"), O_RDONLY);
  const FileDescriptor to = FileDescriptor::open(at("file"), O_WRONLY);
  EXPECT_EQ(copy_file_range(from.get(), nullptr, to.get(), nullptr, kMiB, 0), kMiB);
  EXPECT_EQ(read_whole_file(at("file")), contents);

  const FileDescriptor sparse = FileDescriptor::open(at(".snapshots/one/sparse"), O_RDWR);
  EXPECT_EQ(lseek(sparse.get(), 0, SEEK_DATA), 8 * kMiB);
  off_t start = 0;
  EXPECT_EQ(copy_file_range(from.get(), &start, sparse.get(), nullptr, 1, 0), -1);
  EXPECT_EQ(errno, EROFS);

  EXPECT_EQ(ask({"dump", mount_point, "file", "/.snapshots/one/file"}).at("size"), kMiB);
  EXPECT_TRUE(says(1, "snapshots are read-only", {"defrag", at(".snapshots/one/file")}));
  EXPECT_TRUE(says(1, "snapshots are read-only", {"defrag", at(".snapshots")}));
}

TEST_F(LfsctlSnapshot, DumpShowsWhatTheyHoldAndWhatHasMoved) {
  scatter("file", kMiB, 50);
  take("one");
  write_whole_file(at("file"), "new");
  take("two");
  ask({"clean", mount_point});
  unmount();
  const Json checkpoint = ask({"dump", device, "checkpoint"}).at("checkpoints")[0];
  EXPECT_GE(checkpoint.at("held_blocks"), kMiB / kBlockBytes);
  EXPECT_EQ(checkpoint.at("last_snapshot_number"), 2);
  const Json offset =
      ask({"dump", device, "file", "/.snapshots/one/file"}).at("extents")[0].at("offset");
  const Json segment = ask({"dump", device, "segment", offset.dump()});
  const Json birth = segment.at("pieces")[0].at("blocks")[0].at("forwarded_birth");
  EXPECT_GT(birth, 0);
  EXPECT_LE(birth, checkpoint.at("forwarded_through"));
}

TEST_F(LfsctlSnapshot, HandlesLastUntilItIsDeleted) {
  REQUIRE(geteuid() == 0 ? "" : "it needs root");
  ASSERT_TRUE(succeeds(shell("mkdir folder; echo old >folder/file")));
  take("one");
  std::map<std::string, std::vector<char>> handles;
  const auto handle_of = [&](const std::string& name) {
    handles[name].resize(sizeof(file_handle) + MAX_HANDLE_SZ);
    return reinterpret_cast<file_handle*>(handles[name].data());
  };
  for (const std::string name : {"folder", "folder/file"}) {
    int mount_id = 0;
    handle_of(name)->handle_bytes = MAX_HANDLE_SZ;
    ASSERT_EQ(name_to_handle_at(AT_FDCWD, at(".snapshots/one/" + name).c_str(), handle_of(name),
                                &mount_id, 0),
              0);
  }
  write_whole_file(at("folder/file"), "new");
  remount();
  const FileDescriptor root = FileDescriptor::open(mount_point, O_RDONLY);
  const auto reopen = [&](const std::string& name) {
    return FileDescriptor(open_by_handle_at(root.get(), handle_of(name), O_RDONLY));
  };
  EXPECT_EQ(read_whole_file(fmt::format("/proc/self/fd/{}", reopen("folder/file").get())), "old\n");
  ASSERT_EQ(access(at(".snapshots").c_str(), F_OK), 0);
  EXPECT_EQ(faccessat(reopen("folder").get(), "../../one/folder/file", F_OK, 0), 0);

  ask({"snapshot", "delete", mount_point, "one"});
  take("one");
  EXPECT_FALSE(reopen("folder/file"));
  EXPECT_EQ(errno, ESTALE);
}

TEST_F(LfsctlSnapshot, AFullVolumeRefusesOverwritesUntilOneIsDeleted) {
  const uint64_t empty = available();
  const uint64_t size = empty / kMiB * 2 / 3 * kMiB;
  const std::string contents = seeded_text(1, size);
  write_whole_file(at("file"), contents);
  take("one");
  const std::string overwrite =
      fmt::format("dd if=/dev/zero of=file bs=1M count={} conv=notrunc,fsync", size / kMiB);
  EXPECT_TRUE(is_refused(overwrite, "error writing 'file': No space left"));
  EXPECT_TRUE(read_whole_file(at(".snapshots/one/file")) == contents);
  EXPECT_TRUE(says(0, "1, holding", {"stat", mount_point}));
  EXPECT_GT(number("stat", mount_point, "snapshot_bytes"), empty / 4);

  const uint64_t exclusive =
      ask({"snapshot", "list", mount_point}).at("snapshots")[0].at("exclusive_bytes");
  EXPECT_GT(exclusive, empty / 4);
  EXPECT_LT(available(), kMiB);
  ask({"snapshot", "delete", mount_point, "one"});
  EXPECT_GT(available(), exclusive * 9 / 10);
  EXPECT_TRUE(succeeds(shell(overwrite)));
}

TEST_F(LfsctlSnapshot, PruningSparesThoseMadeByHand) {
  take("auto-looking");
  for (const char* name : {"a", "b", "c"}) {
    ask({"snapshot", "create", mount_point, name, "--auto"});
  }
  EXPECT_TRUE(says(2, "say what to keep", {"snapshot", "prune", mount_point}));
  EXPECT_TRUE(
      says(0, "Would delete  b", {"snapshot", "prune", mount_point, "--keep-last=1", "--dry-run"}));
  ASSERT_TRUE(succeeds(shell("ls .snapshots/*")));
  EXPECT_EQ(ask({"snapshot", "prune", mount_point, "--keep-last=2"}).at("deleted"), Json{"a"});
  EXPECT_EQ(shell("ls .snapshots").output, "auto-looking\nb\nc\n");
  unmount();
  ask({"snapshot", "prune", device, "--keep-last=0"});
  EXPECT_EQ(names(), Words{"auto-looking"});
}

TEST_F(LfsctlSnapshot, ARollbackWantsConsentForLaterOnes) {
  write_whole_file(at("file"), "old");
  take("one");
  write_whole_file(at("file"), "new");
  EXPECT_TRUE(says(1, "unmount it", {"snapshot", "rollback", mount_point, "one"}));
  unmount();
  take("two");
  EXPECT_TRUE(
      says(1, "later snapshots: two; add --force", {"snapshot", "rollback", device, "one"}));
  EXPECT_EQ(ask({"snapshot", "rollback", device, "one", "--dry-run"}).at("deleted"), Json{"two"});
  ask({"snapshot", "rollback", device, "two"});
  EXPECT_EQ(names(), (Words{"one", "two"}));
  ask({"snapshot", "rollback", device, "one", "--force"});
  EXPECT_EQ(names(), Words{"one"});
  EXPECT_TRUE(fsck_is_clean());
  mount();
  EXPECT_EQ(read_whole_file(at("file")), "old");
}

TEST_F(LfsctlSnapshot, MistakesGetClearErrors) {
  ASSERT_TRUE(succeeds(shell("mkdir .snapshots")));
  EXPECT_TRUE(says(1, "rename that first", {"snapshot", "create", mount_point, "one"}));
  ASSERT_TRUE(succeeds(shell("rmdir .snapshots; lfsctl snapshot create . 'ö ne'; ls .snapshots")));
  EXPECT_TRUE(
      says(1, mount_point + ": there is already", {"snapshot", "create", mount_point, "ö ne"}));
  EXPECT_TRUE(says(2, "NAME is missing", {"snapshot", "create", mount_point}));
  for (const std::string& name : Words{"", "..", "a/b", "a\nb", "\xff", std::string(129, 'x')}) {
    EXPECT_TRUE(says(1, "snapshot", {"snapshot", "create", mount_point, name}));
  }
  EXPECT_TRUE(says(1, "no snapshot called two", {"snapshot", "delete", mount_point, "two"}));
  remount("ro");
  EXPECT_TRUE(says(1, "is read-only", {"snapshot", "create", mount_point, "two"}));
  EXPECT_TRUE(says(1, "is read-only", {"snapshot", "delete", mount_point, "ö ne"}));
  EXPECT_TRUE(says(0, "manual", {"snapshot", "list", mount_point}));
  EXPECT_EQ(names(), Words{"ö ne"});
}

}  // namespace
}  // namespace tracklfs::test
