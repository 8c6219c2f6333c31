#include <dirent.h>
#include <sys/xattr.h>

#include <array>
#include <set>

#include "lfs/types.hpp"
#include "posix/posix_fixture.hpp"

namespace tracklfs::test {
namespace {

TEST_F(PosixTest, DeletingEachEntryWhileReadingADirectorySkipsAndRepeatsNone) {
  constexpr size_t kFiles = 5000;
  for (size_t number = 0; number < kFiles; ++number) {
    create(std::to_string(number));
  }
  DIR* directory = opendir(mount_point.c_str());
  ASSERT_NE(directory, nullptr);
  std::set<std::string> seen;
  while (const dirent* entry = readdir(directory)) {
    EXPECT_TRUE(seen.insert(entry->d_name).second) << entry->d_name;
    EXPECT_TRUE(entry->d_type == DT_DIR || unlinkat(dirfd(directory), entry->d_name, 0) == 0);
  }
  closedir(directory);
  EXPECT_EQ(seen.size(), kFiles + 2);
}

TEST_F(PosixTest, ANameIsAny255Bytes) {
  std::string name;
  for (int code = 1; code < 256; ++code) {
    name += code == '/' ? '\n' : static_cast<char>(code);
  }
  write_whole_file(at(name), "found");
  EXPECT_EQ(errno_of(mkdir(at(name + "x").c_str(), 0777)), ENAMETOOLONG);
  EXPECT_EQ(errno_of(rename(at(name).c_str(), at(name + "x").c_str())), ENAMETOOLONG);
  ASSERT_EQ(symlink(std::string(kMaxSymlinkBytes, 'y').c_str(), at("link").c_str()), 0);
  remount();
  EXPECT_EQ(read_whole_file(at(name)), "found");
  EXPECT_TRUE(passes("same $(readlink -n link | wc -c) 4095"));
}

TEST_F(PosixTest, RenameCanRefuseToReplaceAndCanExchange) {
  ASSERT_TRUE(passes("mkdir -p a/inner b; echo text >b/file"));
  const FileDescriptor root = FileDescriptor::open(mount_point, O_RDONLY);
  const auto move = [&](unsigned flags) {
    return errno_of(renameat2(root.get(), "a/inner", root.get(), "b/file", flags));
  };
  EXPECT_EQ(move(RENAME_NOREPLACE), EEXIST);
  EXPECT_EQ(move(RENAME_EXCHANGE), 0);
  ASSERT_TRUE(passes("sync a/inner a b"));
  crash_and_mount();
  EXPECT_TRUE(
      passes("same $(cat a/inner) text; test -d b/file; same \"$(stat -c %h a b | xargs)\" '2 3'"));
}

TEST_F(PosixTest, AFileHandleOutlivesTheMountButNotTheFile) {
  REQUIRE(root_rights());
  ASSERT_TRUE(passes("mkdir -p a/b; echo kept >a/b/file; touch gone"));
  struct Handle {
    alignas(file_handle) std::array<char, MAX_HANDLE_SZ> bytes{};
    file_handle* get() { return reinterpret_cast<file_handle*>(bytes.data()); }
  };
  std::map<std::string, Handle> handles;
  for (const char* name : {"a/b", "a/b/file", "gone"}) {
    int mount_id = 0;
    handles[name].get()->handle_bytes = MAX_HANDLE_SZ - sizeof(file_handle);
    ASSERT_EQ(name_to_handle_at(AT_FDCWD, at(name).c_str(), handles[name].get(), &mount_id, 0), 0);
  }
  ASSERT_TRUE(passes("rm gone"));
  remount();

  const FileDescriptor root = FileDescriptor::open(mount_point, O_RDONLY);
  const auto reopen = [&](const char* name) {
    return open_by_handle_at(root.get(), handles[name].get(), O_RDONLY);
  };
  const FileDescriptor file(reopen("a/b/file"));
  EXPECT_EQ(read_whole_file(fmt::format("/proc/self/fd/{}", file.get())), "kept\n");
  const FileDescriptor directory(reopen("a/b"));
  EXPECT_EQ(faccessat(directory.get(), "../b/file", F_OK, 0), 0);
  EXPECT_EQ(errno_of(reopen("gone")), ESTALE);
  ASSERT_TRUE(passes("touch new{1..10}"));
  EXPECT_EQ(errno_of(reopen("gone")), ESTALE);
}

TEST_F(PosixTest, ExtendedAttributesKeepTheirRulesAndLimits) {
  const FileDescriptor file = create("file");
  const std::string large = seeded_text(4, kMaxXattrValueBytes);
  const auto set = [&](const char* name, const std::string& value, int flags) {
    return errno_of(fsetxattr(file.get(), name, value.data(), value.size(), flags));
  };
  EXPECT_EQ(set("user.large", "", XATTR_REPLACE), ENODATA);
  EXPECT_EQ(set("user.large", large, XATTR_CREATE), 0);
  EXPECT_EQ(set("user.large", "", XATTR_CREATE), EEXIST);
  EXPECT_EQ(set("user.empty", "", 0), 0);
  EXPECT_EQ(set("user.too_much", large, 0), ENOSPC);
  EXPECT_EQ(set("unknown.name", "", 0), EOPNOTSUPP);
  EXPECT_EQ(errno_of(fgetxattr(file.get(), "unknown.name", nullptr, 0)), EOPNOTSUPP);
  EXPECT_EQ(errno_of(fremovexattr(file.get(), "user.absent")), ENODATA);
  ASSERT_EQ(fsync(file.get()), 0);
  crash_and_mount();

  const std::string path = at("file");
  std::string value(large.size(), '\0');
  EXPECT_EQ(errno_of(getxattr(path.c_str(), "user.large", value.data(), 10)), ERANGE);
  EXPECT_EQ(getxattr(path.c_str(), "user.large", value.data(), value.size()), large.size());
  EXPECT_TRUE(value == large);
  EXPECT_EQ(getxattr(path.c_str(), "user.empty", nullptr, 0), 0);
  EXPECT_EQ(listxattr(path.c_str(), nullptr, 0), sizeof "user.large" + sizeof "user.empty");
}

}  // namespace
}  // namespace tracklfs::test
