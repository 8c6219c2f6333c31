// Snapshots against defrag, trim and threads.
#include <thread>

#include "check/check.hpp"
#include "cleaner/workloads.hpp"
#include "maintenance/defragment.hpp"
#include "maintenance/trim.hpp"
#include "snapshots/tree_model.hpp"
#include "support/effort.hpp"

namespace tracklfs::test {
namespace {

std::string findings_on(TestVolume& disk) {
  return check_volume(disk.device(), disk.clock).text();
}

TEST(SnapshotUpkeep, DefragmentingASharedFileKeepsItShared) {
  TestVolume disk({.volume = {.cache_bytes = 4 * kMiB, .atime = AtimeMode::kNever, .seed = 1}});
  StampedFile file(disk, "table", 2000);
  file.overwrite_at_random(1);
  const InodeNumber root = disk->snapshots().create({"before"}).root;
  const InodeNumber kept = inode_at(disk, root, "table");
  const auto breaks_in = [&](InodeNumber inode) {
    const std::vector<MappedBlock> map = disk->files().map(inode, {}, SIZE_MAX);
    uint64_t breaks = 0;
    for (size_t index = 1; index < map.size(); ++index) {
      breaks += map[index].extent.start == map[index - 1].extent.end() ? 0 : 1;
    }
    return breaks;
  };
  const auto run = [&] {
    return defragment(*disk.volume, disk.housekeeper->cleaner(), kRootInode);
  };
  ASSERT_GT(breaks_in(kept), 1000U);
  const uint64_t available = disk->space().available_blocks;

  run();
  EXPECT_EQ(disk->space().available_blocks, available);
  EXPECT_EQ(run().moved_bytes, 0U);
  disk.mount();
  EXPECT_LT(breaks_in(file.inode()), 200U);
  EXPECT_EQ(breaks_in(kept), breaks_in(file.inode()));
  EXPECT_TRUE(file.is_all_right());
  EXPECT_TRUE(read_tree(disk, root) == read_tree(disk));
  EXPECT_EQ(findings_on(disk), "");
}

TEST(SnapshotUpkeep, TrimmingSparesWhatASnapshotHoldsUntilItGoes) {
  TestVolume disk;
  const StampedFile file(disk, "deleted", 3000);
  const TreeContents before = read_tree(disk);
  const InodeNumber root = disk->snapshots().create({"before"}).root;
  disk->names().unlink(kRootInode, "deleted");
  const auto trim = [&] {
    return trim_free_segments(*disk.volume, disk.housekeeper->cleaner(),
                              disk.device().info().whole(), 0);
  };
  const uint64_t trimmed = trim();
  disk.remount();
  EXPECT_TRUE(read_tree(disk, root) == before);
  disk->snapshots().remove("before");
  EXPECT_GE(trim(), trimmed + 3000 * kBlockBytes);
  EXPECT_EQ(findings_on(disk), "");
}

// The punch journals the first block as it is, and the fsync then points to the shared one.
TEST(SnapshotUpkeep, ReplayNeverRevivesABlockThatASnapshotHolds) {
  TestVolume disk;
  const InodeNumber file = disk.create("file");
  const std::string contents = std::string(100, 'x') + std::string(kMiB - 100, '\0');
  disk.write(file, 0, contents);
  disk->snapshots().begin_create({"now"});
  disk->files().punch_hole(file, 200, 100);
  disk->syncer().sync_file(file);
  for (unsigned stage = 0; stage < 3; ++stage) {
    ASSERT_TRUE(disk->advance_checkpoint());
  }
  disk.mount();
  ASSERT_EQ(disk->snapshots().list().size(), 1);
  EXPECT_GT(disk->replayed().records, 2);
  EXPECT_TRUE(disk.read(file) == contents);
  EXPECT_EQ(findings_on(disk), "");
}

// A file whose every state shows how many writes it has had: write n goes to a block that n
// decides.
class CountedFile {
 public:
  static constexpr uint64_t kBlocks = 601;

  CountedFile(TestVolume& disk, std::string name)
      : disk_(disk), name_(std::move(name)), inode_(disk.create(name_)) {
    while (writes_ < kBlocks) {
      write_next();
    }
  }

  uint64_t writes() const { return writes_; }
  void sync() { disk_->syncer().sync_file(inode_); }
  void write_next() {
    disk_.write(inode_, block_of(writes_) * kBlockBytes, contents_of(writes_));
    ++writes_;
  }

  // How many writes the file under `root` has had. Fails unless it is as it was at one instant.
  uint64_t writes_under(InodeNumber root) const {
    const std::string all = disk_.read(inode_at(disk_, root, name_));
    uint64_t last = 0;
    for (uint64_t block = 0; block < kBlocks; ++block) {
      last = std::max<uint64_t>(last, std::stoull(all.substr(block * kBlockBytes, 20)));
    }
    for (uint64_t write = last + 1 - kBlocks; write <= last; ++write) {
      if (all.compare(block_of(write) * kBlockBytes, kBlockBytes, contents_of(write)) != 0) {
        ADD_FAILURE() << name_ << " has write " << last << " but lacks write " << write;
        break;
      }
    }
    return last + 1;
  }

 private:
  static uint64_t block_of(uint64_t write) { return write * 263 % kBlocks; }
  static std::string contents_of(uint64_t write) {
    return fmt::format("{:<{}}", write, kBlockBytes);
  }

  TestVolume& disk_;
  std::string name_;
  InodeNumber inode_;
  std::atomic<uint64_t> writes_ = 0;
};

TEST(SnapshotUpkeep, ConcurrentWritersAndCleaningLeaveEachSnapshotAtOneInstant) {
  TestVolume disk({.device_bytes = 48 * kMiB});
  std::array<CountedFile, 2> files{{{disk, "synced"}, {disk, "unsynced"}}};
  const auto keep_going = [](const std::function<void()>& work) {
    return std::jthread([work](const std::stop_token& token) {
      while (!token.stop_requested()) {
        work();
      }
    });
  };
  std::vector<std::jthread> duties;
  for (const auto duty :
       {Housekeeper::Duty::kWriteBack, Housekeeper::Duty::kCommit, Housekeeper::Duty::kUpkeep}) {
    duties.emplace_back([&, duty] { disk.housekeeper->serve(duty); });
  }
  std::vector<std::jthread> workers;
  workers.push_back(keep_going([&] {
    files[0].write_next();
    files[0].sync();
  }));
  workers.push_back(keep_going([&] { files[1].write_next(); }));
  workers.push_back(keep_going([&] {
    disk.housekeeper->cleaner().clean(0.9, {});
    defragment(*disk.volume, disk.housekeeper->cleaner(), kRootInode);
  }));
  // A snapshot may go while it is being read.
  workers.push_back(keep_going([&] {
    for (const SnapshotInfo& snapshot : disk->snapshots().list()) {
      const int error = error_from([&] { files[1].writes_under(snapshot.root); });
      EXPECT_TRUE(error == 0 || error == ESTALE) << error;
    }
  }));

  Random random(1);
  std::vector<std::pair<SnapshotInfo, uint64_t>> kept;
  for (uint64_t round = 0; round < trials(24); ++round) {
    const std::array<uint64_t, 2> returned{files[0].writes(), files[1].writes()};
    const SnapshotInfo snapshot = disk->snapshots().create({std::to_string(round)});
    EXPECT_GE(files[0].writes_under(snapshot.root), returned[0]);
    EXPECT_GE(kept.emplace_back(snapshot, files[1].writes_under(snapshot.root)).second,
              returned[1]);
    if (kept.size() > 3) {
      const auto doomed = kept.begin() + static_cast<ptrdiff_t>(random.below(kept.size()));
      EXPECT_EQ(files[1].writes_under(doomed->first.root), doomed->second);
      disk->snapshots().remove(doomed->first.name);
      kept.erase(doomed);
    }
    while (files[1].writes() < returned[1] + 100) {
      std::this_thread::yield();
    }
  }
  workers.clear();
  disk.housekeeper->stop();
  duties.clear();

  EXPECT_EQ(disk->health().damaged_blocks(), 0U);
  EXPECT_EQ(findings_on(disk), "");
  disk.mount();
  EXPECT_EQ(files[0].writes_under(kRootInode), files[0].writes());
  for (const auto& [snapshot, writes] : kept) {
    EXPECT_EQ(files[1].writes_under(snapshot.root), writes);
    disk->snapshots().remove(snapshot.name);
  }
  disk->names().unlink(kRootInode, "synced");
  disk->names().unlink(kRootInode, "unsynced");
  expect_nothing_left_of_snapshots(disk);
}

}  // namespace
}  // namespace tracklfs::test
