#include "snapshots/tree_model.hpp"

namespace tracklfs::test {
namespace {

TEST(SnapshotDirectory, IsFoundButNotListedAndNothingInItChanges) {
  TestVolume disk;
  disk.write(disk.create("file", S_IFREG, disk.create("folder", S_IFDIR)), 0, "old");
  EXPECT_FALSE(disk->names().lookup(kRootInode, kSnapshotsName));
  const InodeNumber root = disk->snapshots().create({"monday"}).root;

  EXPECT_EQ(disk->names().list(kRootInode, 2, 9).size(), 1);
  EXPECT_EQ(inode_at(disk, inode_at(disk, kRootInode, kSnapshotsName), "monday"), root);
  EXPECT_EQ(read_tree(disk, kSnapshotsInode), (TreeContents{{"monday/folder/file", "old"}}));
  const InodeNumber folder = inode_at(disk, root, "folder");
  const InodeNumber file = inode_at(disk, folder, "file");
  EXPECT_EQ(inode_at(disk, folder, ".."), root);
  EXPECT_EQ(inode_at(disk, root, ".."), kSnapshotsInode);
  EXPECT_EQ(disk->names().path_of(file), "/.snapshots/monday/folder/file");

  EXPECT_EQ(error_from([&] { disk.write(file, 0, "new"); }), EROFS);
  EXPECT_EQ(error_from([&] { disk.create("other", S_IFREG, folder); }), EROFS);
  EXPECT_EQ(error_from([&] { disk.create("other", S_IFDIR, kSnapshotsInode); }), EROFS);
  EXPECT_EQ(error_from([&] { disk->names().rename(folder, "file", kRootInode, "out"); }), EROFS);
  EXPECT_EQ(error_from([&] { disk->names().link(file, kRootInode, "link"); }), EXDEV);
  EXPECT_EQ(error_from([&] { disk.create(std::string(kSnapshotsName)); }), EPERM);
  EXPECT_EQ(
      error_from([&] { disk->names().rename(kRootInode, "folder", kRootInode, kSnapshotsName); }),
      EPERM);

  disk->snapshots().remove("monday");
  EXPECT_EQ(error_from([&] { disk.read(file); }), ESTALE);
  EXPECT_NE(disk->snapshots().create({"monday"}).root, root);
}

TEST(SnapshotDirectory, NeverHidesAFileOfThatName) {
  TestVolume disk;
  disk.create(std::string(kSnapshotsName), S_IFDIR);
  EXPECT_EQ(error_from([&] { disk->snapshots().create({"monday"}); }), EEXIST);
  disk->names().rename(kRootInode, kSnapshotsName, kRootInode, "mine");
  EXPECT_EQ(error_from([&] { disk->snapshots().create({"monday"}); }), 0);
}

TEST(SnapshotNames, MustBeUnusedPrintableAndFitADirectory) {
  TestVolume disk;
  for (const std::string& name :
       std::vector<std::string>{"", ".", "..", "a/b", "a\nb", std::string(129, 'a')}) {
    EXPECT_EQ(error_from([&] { disk->snapshots().create({name}); }), EINVAL) << name;
  }
  for (const std::string& name :
       std::vector<std::string>{"före uppgradering", std::string(128, 'a')}) {
    disk->snapshots().create({name});
    EXPECT_EQ(error_from([&] { disk->snapshots().create({name}); }), EEXIST);
    disk.mount();
    EXPECT_EQ(disk->snapshots().list().back().name, name);
  }
  EXPECT_EQ(error_from([&] { disk->snapshots().remove("other"); }), ENOENT);
}

}  // namespace
}  // namespace tracklfs::test
