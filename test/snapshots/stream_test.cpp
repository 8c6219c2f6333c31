#include "snapshots/stream_rig.hpp"

namespace tracklfs::test {
namespace {

// All that stat and the block map say, by path.
void describe_tree(TestVolume& disk, InodeNumber inode, const std::string& path,
                   TreeContents& tree) {
  const Stat stat = disk->inodes().stat(inode);
  std::string& text = tree[path] =
      fmt::format("{} {:o} {} {}:{} {} {}.{} {}.{}", in_snapshot(0, inode).value, stat.mode,
                  stat.links, stat.uid, stat.gid, stat.device, stat.mtime.seconds,
                  stat.mtime.nanoseconds, stat.ctime.seconds, stat.ctime.nanoseconds);
  text += fmt::format(" {} {}.{}", stat.flags, stat.btime.value().seconds,
                      stat.btime.value().nanoseconds);
  if (S_ISLNK(stat.mode)) {
    text += disk->inodes().read_link(inode);
  } else if (S_ISREG(stat.mode)) {
    for (const MappedBlock& block : disk->files().map(inode, {1}, SIZE_MAX)) {
      text += fmt::format(" {}{}", block.index.value,
                          block.kind == Pointer::Kind::kReserved ? "r" : "");
    }
  } else if (S_ISDIR(stat.mode)) {
    for (const DirectoryEntry& entry : disk->names().list(inode, 2, SIZE_MAX)) {
      describe_tree(disk, entry.inode, path + "/" + entry.name, tree);
    }
  }
}

void expect_same_snapshot(TestVolume& one, TestVolume& other, const std::string& name) {
  const SnapshotInfo original = one->snapshots().find(name);
  const SnapshotInfo copy = other->snapshots().find(name);
  EXPECT_EQ(original.identity, copy.identity);
  EXPECT_TRUE(read_tree(one, original.root) == read_tree(other, copy.root)) << name;
  std::array<TreeContents, 2> described;
  describe_tree(one, original.root, "", described[0]);
  describe_tree(other, copy.root, "", described[1]);
  EXPECT_EQ(described[0], described[1]);
}

TEST(Streams, ACopyFollowsRandomChangesOnAVolumeOfAnotherShape) {
  for (uint64_t seed = 1; seed <= 3; ++seed) {
    Random random(seed);
    TestVolume source({.device_bytes = 64 * kMiB});
    TestVolume backup({.device_bytes = 80 * kMiB, .sector_bytes = 4096, .format = {.seed = 9}});
    std::optional<std::string> last;
    for (unsigned round = 0; round < 12; ++round) {
      for (uint64_t left = random.below(40); left > 0; --left) {
        change_at_random(source, random, round % 4 == 0 ? 9000 : 5 * kMiB);
      }
      const std::string name = fmt::format("s{}", round);
      source->snapshots().create({name});
      receive_stream(backup, send_stream(source, name, last));
      expect_same_snapshot(source, backup, name);
      if (last) {
        source->snapshots().remove(*last);
        backup->snapshots().remove(*last);
      }
      last = name;
      backup.mount();
    }
    EXPECT_TRUE(read_tree(source) == read_tree(backup));
    backup.write(backup.create("its own"), 0, "still a volume");
  }
}

TEST(Streams, CarryFlagsAndChangeFilesThatAreProtected) {
  TestVolume source;
  TestVolume backup({.format = {.seed = 9}});
  const InodeNumber log = source.create("log");
  const InodeNumber sealed = source.create("sealed");
  source->inodes().set_flags(log, kAppendOnly | kNoDump);
  source->inodes().set_flags(sealed, kImmutable);
  source->snapshots().create({"one"});
  receive_stream(backup, send_stream(source, "one", {}));
  expect_same_snapshot(source, backup, "one");
  backup.mount();
  EXPECT_EQ(error_from([&] { backup->names().unlink(kRootInode, "sealed"); }), EPERM);

  source.write(log, 0, "more");
  source->inodes().set_flags(log, 0);
  source->inodes().set_flags(sealed, 0);
  source->names().unlink(kRootInode, "sealed");
  source->inodes().set_flags(kRootInode, kImmutable);
  source->snapshots().create({"two"});
  receive_stream(backup, send_stream(source, "two", "one"));
  expect_same_snapshot(source, backup, "two");
  expect_same_snapshot(source, backup, "one");
}

TEST(Streams, CarryLinksMovedDirectoriesSplitBucketsAndReusedNumbers) {
  TestVolume source;
  TestVolume backup({.format = {.seed = 9}});
  const InodeNumber outer = source.create("outer", S_IFDIR);
  const InodeNumber inner = source.create("inner", S_IFDIR, outer);
  const InodeNumber doomed = source.create("doomed", S_IFDIR);
  source->names().link(source.create("file", S_IFREG, doomed), inner, "link");
  source->inodes().forget(inode_at(source, inner, "link"), 1);
  source->names().create(inner, "device", {.mode = S_IFCHR | 0600, .uid = 7, .device = 0x501});
  source->names().create_unnamed(kRootInode, {.mode = S_IFREG});
  source->names().create(outer, "symlink",
                         {.mode = S_IFLNK | 0777, .symlink_target = std::string(900, 'x')});
  source->inodes().change(kRootInode, {.permissions = 0750, .xattrs = {{"user.root", "yes"}}});
  source->snapshots().create({"first"});

  source->names().rename(outer, "inner", kRootInode, "inner");
  source->names().rename(kRootInode, "outer", inner, "outer");
  source->names().unlink(doomed, "file");
  source->names().remove_directory(kRootInode, "doomed");
  source.parts().store.transact([](Transaction& tx) { tx.edit_totals().next_inode = 0; });
  for (unsigned file = 0; file < 300; ++file) {
    source.create(fmt::format("{:0>60}", file), S_IFREG, outer);
  }
  ASSERT_TRUE(S_ISREG(source->inodes().stat(doomed).mode));
  source->snapshots().create({"second"});

  receive_stream(backup, send_stream(source, "first"));
  receive_stream(backup, send_stream(source, "second", "first"));
  for (const std::string name : {"first", "second"}) {
    std::array<TreeContents, 2> described;
    describe_tree(source, source->snapshots().find(name).root, "", described[0]);
    describe_tree(backup, backup->snapshots().find(name).root, "", described[1]);
    EXPECT_EQ(described[0], described[1]);
  }
  EXPECT_EQ(backup->inodes().xattrs(kRootInode).size(), 1);
}

TEST(Streams, TellApartFilesThatCameFromDifferentVolumes) {
  TestVolume middle;
  TestVolume end;
  std::optional<std::string> last;
  for (const std::string name : {"one", "two"}) {
    TestVolume source;
    source->names().create(kRootInode, "link", {.mode = S_IFLNK, .symlink_target = name});
    source.create("file", last ? S_IFREG : S_IFIFO);
    source->snapshots().create({name});
    if (last) {
      middle->names().unlink(kRootInode, "link");
      middle->names().unlink(kRootInode, "file");
    }
    receive_stream(middle, send_stream(source, name));
    receive_stream(end, send_stream(middle, name, std::exchange(last, name)));
    EXPECT_EQ(end->inodes().read_link(inode_at(end, kRootInode, "link")), name);
  }
}

TEST(Streams, DiffNamesWhatChanged) {
  TestVolume disk;
  const InodeNumber folder = disk.create("folder", S_IFDIR);
  for (const char* name : {"same", "read", "written", "renamed", "deleted"}) {
    disk.write(disk.create(name, S_IFREG, folder), 0, name);
  }
  disk->snapshots().create({"old"});
  disk.clock.sleep_for(std::chrono::seconds(1));
  disk.read(inode_at(disk, folder, "read"));
  disk.write(inode_at(disk, folder, "written"), 0, "anew");
  disk->names().rename(folder, "renamed", kRootInode, "moved");
  disk->names().unlink(folder, "deleted");
  disk.create("file", S_IFREG, disk.create("added", S_IFDIR));
  disk->snapshots().create({"new"});

  std::set<std::string> lines;
  for (std::optional<BlockIndex> from = BlockIndex{0}; from;) {
    for (const ChangedPath& changed : disk->streams().diff("old", "new", from)) {
      lines.insert("+-M"[static_cast<size_t>(changed.change)] + changed.path);
    }
  }
  EXPECT_EQ(lines, (std::set<std::string>{"+/added", "+/added/file", "+/moved", "-/folder/deleted",
                                          "-/folder/renamed", "M/folder/written"}));
}

class BadStreams : public testing::Test {
 protected:
  BadStreams() {
    for (const char* name : {"first", "second"}) {
      for (unsigned change = 0; change < 30; ++change) {
        change_at_random(source, random, 200 * kKiB);
      }
      source->snapshots().create({name});
    }
    receive_stream(backup, send_stream(source, "first"));
    before = read_tree(backup);
    stream = send_stream(source, "second", "first");
  }

  int error_of(std::string_view bytes) {
    const int error = error_from([&] { receive_stream(backup, bytes); });
    EXPECT_EQ(backup->snapshots().list().size(), 1);
    EXPECT_TRUE(read_tree(backup) == before);
    return error;
  }

  // The real beginning, and then these frames with right checksums.
  int error_of_forged(const std::function<void(FrameWriter&)>& write_frames) {
    std::string forged;
    const StreamSink sink = [&](Bytes bytes) { forged += as_text(bytes); };
    FrameWriter writer(sink);
    writer.write(FrameType::kBegin, text_bytes(stream).subspan(28, sizeof(BeginFrame)));
    write_frames(writer);
    writer.write(FrameType::kEnd, {});
    writer.flush();
    return error_of(forged);
  }

  Random random{4};
  TestVolume source;
  TestVolume backup;
  TreeContents before;
  std::string stream;
};

TEST_F(BadStreams, DamagedTruncatedAndForeignOnesChangeNothingAndCanBeRepeated) {
  backup.catch_up();
  const uint64_t available = backup->space().available_blocks;
  for (unsigned trial = 0; trial < 8; ++trial) {
    EXPECT_EQ(error_of(stream.substr(0, random.below(stream.size()))), EBADMSG);
    std::string damaged = stream;
    damaged[20 + random.below(stream.size() - 20)] ^= 1;
    EXPECT_EQ(error_of(damaged), EBADMSG);
  }
  EXPECT_EQ(error_of(stream.substr(0, stream.size() - 1)), EBADMSG);
  EXPECT_EQ(error_of(stream + "x"), EBADMSG);
  EXPECT_EQ(error_of(""), EBADMSG);
  EXPECT_EQ(error_of("btrfs-stream and so on"), EBADMSG);
  EXPECT_EQ(error_of(std::string(stream).replace(16, 1, "\2")), ENOTSUP);
  EXPECT_EQ(error_of(send_stream(source, "first")), EEXIST);
  EXPECT_EQ(error_of(send_stream(source, "second")), ENOTEMPTY);
  backup.catch_up();
  EXPECT_GE(backup->space().available_blocks + 8, available);

  receive_stream(backup, stream);
  expect_same_snapshot(source, backup, "second");
}

TEST_F(BadStreams, ForgedTreesAreRefused) {
  const auto inode = [](FrameWriter& writer, uint64_t number, uint32_t mode, uint64_t parent) {
    writer.write(FrameType::kInode, bytes_of(InodeFrame{.inode = number,
                                                        .flags = InodeFrame::kNew,
                                                        .mode = mode,
                                                        .links = 1,
                                                        .parent = parent}));
  };
  const auto entry = [](FrameWriter& writer, uint64_t number, uint32_t type) {
    writer.write(FrameType::kAddEntry, bytes_of(EntryFrame{number, type}), text_bytes("name"));
  };
  EXPECT_EQ(error_of_forged([&](FrameWriter& writer) { inode(writer, 900, S_IFREG, 1); }), EBADMSG);
  EXPECT_EQ(error_of_forged([&](FrameWriter& writer) {
              writer.write(FrameType::kFree, bytes_of(FreeFrame{2}));
            }),
            EBADMSG);
  EXPECT_EQ(error_of_forged([&](FrameWriter& writer) {
              inode(writer, 900, S_IFDIR, 901);
              entry(writer, 901, S_IFDIR);
              inode(writer, 901, S_IFDIR, 900);
              entry(writer, 900, S_IFDIR);
            }),
            EBADMSG);
  EXPECT_EQ(error_of_forged([&](FrameWriter& writer) {
              inode(writer, 900, S_IFREG, 1);
              writer.write(FrameType::kData, bytes_of(DataFrame{0}), text_bytes("beyond the end"));
            }),
            EBADMSG);
}

TEST_F(BadStreams, NeedTheirBaseUnchanged) {
  TestVolume stranger;
  EXPECT_EQ(error_from([&] { receive_stream(stranger, stream); }), ENOENT);
  backup.create("local");
  before = read_tree(backup);
  EXPECT_EQ(error_of(stream), ETXTBSY);
  backup->snapshots().roll_back("first");
  receive_stream(backup, stream);
}

TEST_F(BadStreams, AreRefusedByAVolumeInUseWithoutStoppingItsWriters) {
  backup.write(backup.create("local"), 0, "not yet synced");
  before = read_tree(backup);
  const uint64_t checkpoints = backup->checkpoints_for(CheckpointReason::kSnapshot);
  EXPECT_EQ(error_of(stream), ETXTBSY);
  EXPECT_EQ(error_of(send_stream(source, "second")), ENOTEMPTY);
  EXPECT_EQ(backup->checkpoints_for(CheckpointReason::kSnapshot), checkpoints);
}

TEST_F(BadStreams, OneThatOutlastsARemountChangesNothing) {
  const auto remount_halfway = [&, done = false](uint64_t bytes, uint64_t) mutable {
    if (bytes > stream.size() / 2 && !std::exchange(done, true)) {
      backup->set_read_only(true);
      backup->set_read_only(false);
    }
    return true;
  };
  EXPECT_EQ(error_from([&] { backup->streams().receive(source_of(stream), remount_halfway); }),
            ESTALE);
  EXPECT_TRUE(read_tree(backup) == before);
  receive_stream(backup, stream);
}

TEST_F(BadStreams, OneThatIsTooLargeChangesNothing) {
  TestVolume large({.device_bytes = 96 * kMiB});
  large.write(large.create("large"), 0, std::string(40 * kMiB, 'x'));
  large->snapshots().create({"large"});
  TestVolume small;
  const uint64_t available = small->space().available_blocks;
  EXPECT_EQ(error_from([&] { receive_stream(small, send_stream(large, "large")); }), ENOSPC);
  expect_nothing_left_of_snapshots(small);
  EXPECT_EQ(small->space().available_blocks, available);
}

TEST_F(BadStreams, ProgramsCanNeitherSeeNorChangeAHalfReceivedTree) {
  backup->streams().receive(source_of(stream), [&](uint64_t, uint64_t) {
    EXPECT_EQ(error_from([&] { backup.create("local"); }), EROFS);
    EXPECT_EQ(error_from([&] { backup->names().lookup(kRootInode, "d0"); }), EBUSY);
    EXPECT_EQ(error_from([&] { backup->snapshots().create({"meanwhile"}); }), EBUSY);
    return true;
  });
  EXPECT_TRUE(read_tree(backup, backup->snapshots().find("first").root) == before);
}

}  // namespace
}  // namespace tracklfs::test
