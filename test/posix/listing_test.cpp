#include <dirent.h>

#include <map>

#include "posix/posix_fixture.hpp"

namespace tracklfs::test {
namespace {

std::map<std::string, dirent> entries_of(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(path.c_str()), closedir);
  std::map<std::string, dirent> entries;
  while (const dirent* entry = readdir(directory.get())) {
    entries[entry->d_name] = {.d_ino = entry->d_ino, .d_off = entry->d_off};
  }
  return entries;
}

TEST_F(PosixTest, AMovedDirectoryListsItsNewParent) {
  ASSERT_TRUE(passes("mkdir -p a/x b/y"));
  const auto lists_parent = [&](const std::string& parent, const std::string& name) {
    return entries_of(at(parent + "/" + name)).at("..").d_ino == status_of(parent).st_ino;
  };
  ASSERT_TRUE(lists_parent("a", "x") && lists_parent("b", "y"));
  ASSERT_EQ(renameat2(AT_FDCWD, at("a/x").c_str(), AT_FDCWD, at("b/y").c_str(), RENAME_EXCHANGE),
            0);
  EXPECT_TRUE(lists_parent("a", "x"));
  EXPECT_TRUE(lists_parent("b", "y"));
  ASSERT_EQ(rename(at("a/x").c_str(), at("b/x").c_str()), 0);
  EXPECT_TRUE(lists_parent("b", "x"));
}

TEST_F(PosixTest, OffsetsInADirectoryFitA32BitProgram) {
  for (int number = 0; number < 300; ++number) {
    create(std::to_string(number));
  }
  const auto entries = entries_of(mount_point);
  EXPECT_EQ(entries.size(), 302);
  for (const auto& [name, entry] : entries) {
    EXPECT_LE(entry.d_off, INT32_MAX) << name;
  }
}

}  // namespace
}  // namespace tracklfs::test
