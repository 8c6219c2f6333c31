// Snapshots against the cleaner.
#include <deque>

#include "cleaner/cleaner.hpp"
#include "cleaner/write_cost.hpp"
#include "snapshots/tree_model.hpp"

namespace tracklfs::test {
namespace {

std::string stamp(uint64_t index, uint32_t version) {
  std::string text = fmt::format("block {} version {}", index, version);
  text.resize(kBlockBytes, '.');
  return text;
}

// One large file, overwritten at random under a window of snapshots.
class Rolling {
 public:
  static constexpr size_t kSnapshots = 100;

  explicit Rolling(uint64_t device_bytes)
      : disk({.device_bytes = device_bytes, .volume = {.cache_bytes = 16 * kMiB, .seed = 1}}) {
    total_blocks = disk->space().total_blocks;
    versions_.resize(total_blocks * 55 / 100);
    for (uint64_t index = 0; index < versions_.size(); ++index) {
      write(index);
    }
  }

  // Each snapshot comes to hold so much that the window fills the volume to 80%.
  void overwrite(uint64_t blocks) {
    for (; blocks > 0; --blocks) {
      write(random_.below(versions_.size()));
      if (++since_snapshot_ == total_blocks / 800) {
        since_snapshot_ = 0;
        roll();
      }
    }
  }

  double fullness() { return 1 - ratio(disk->space().available_blocks, total_blocks); }

  void expect_snapshots_right(uint64_t stride) {
    for (const auto& [name, versions] : window_) {
      const InodeNumber file = inode_at(disk, disk->snapshots().find(name).root, "table");
      for (uint64_t index = random_.below(stride); index < versions.size(); index += stride) {
        ASSERT_EQ(disk.read(file, index * kBlockBytes, kBlockBytes), stamp(index, versions[index]))
            << name;
      }
    }
  }

  void delete_everything() {
    for (const auto& [name, versions] : window_) {
      disk->snapshots().remove(name);
    }
    disk->names().unlink(kRootInode, "table");
  }

  TestVolume disk;
  uint64_t total_blocks = 0;

 private:
  void write(uint64_t index) {
    disk.write(file_, index * kBlockBytes, stamp(index, ++versions_[index]));
    if (++writes_ % 16 == 0) {
      disk.housekeeper->step();
    }
  }

  void roll() {
    const std::string name = fmt::format("at-{}", writes_);
    disk->snapshots().create({name});
    window_.emplace_back(name, versions_);
    if (window_.size() > kSnapshots) {
      disk->snapshots().remove(window_.front().first);
      window_.pop_front();
    }
  }

  InodeNumber file_ = disk.create("table");
  std::vector<uint32_t> versions_;
  std::deque<std::pair<std::string, std::vector<uint32_t>>> window_;
  uint64_t writes_ = 0;
  uint64_t since_snapshot_ = 0;
  Random random_{3};
};

TEST(RollingSnapshots, AHundredKeepTheirContentsAtASteadyCost) {
  const bool full = std::getenv("TRACKLFS_FULL") != nullptr;
  Rolling rolling((full ? 1024 : 128) * kMiB);
  const uint64_t available = rolling.disk->space().total_blocks;
  std::vector<double> costs;
  for (unsigned volumes = 0; volumes < (full ? 10 : 3); ++volumes) {
    const CostTotals before = rolling.disk.cost();
    rolling.overwrite(rolling.total_blocks);
    costs.push_back(write_cost_of(cost_between(before, rolling.disk.cost())).write_amplification);
    fmt::print("{:.1f}% full, write amplification {:.2f}\n", 100 * rolling.fullness(),
               costs.back());
  }
  EXPECT_GE(rolling.fullness(), 0.8);
  EXPECT_LT(costs.back(), 1.15 * costs[1]);
  rolling.disk.remount();
  rolling.expect_snapshots_right(full ? 1 : 37);

  rolling.delete_everything();
  expect_nothing_left_of_snapshots(rolling.disk);
  EXPECT_GT(rolling.disk->space().available_blocks, available - 100);
  EXPECT_EQ(live_blocks_without_twins(rolling.disk), rolling.disk.totals().metadata_blocks + 1);
}

class SnapshotModel : public testing::TestWithParam<uint64_t> {};

TEST_P(SnapshotModel, EachReadsAsItWasThroughCleaningDeletionsRollbacksAndCrashes) {
  Random random(GetParam());
  TestVolume disk({.device_bytes = 64 * kMiB});
  std::vector<std::pair<std::string, TreeContents>> snapshots;
  const auto remove = [&](size_t index) {
    disk->snapshots().remove(snapshots[index].first);
    snapshots.erase(snapshots.begin() + static_cast<ptrdiff_t>(index));
  };
  for (uint64_t round = 0; round < 40; ++round) {
    for (uint64_t left = random.below(30); left > 0; --left) {
      change_at_random(disk, random, 1500 * kKiB);
      random.chance(0.3) ? disk.housekeeper->step() : disk->advance_checkpoint();
    }
    const uint64_t choice = random.below(10);
    if (choice < 4 || snapshots.empty()) {
      snapshots.emplace_back(fmt::format("s{}", round), read_tree(disk));
      disk->snapshots().create({snapshots.back().first});
    } else if (choice < 6) {
      remove(random.below(snapshots.size()));
    } else if (choice == 6) {
      snapshots.resize(1 + random.below(snapshots.size()));
      disk->snapshots().roll_back(snapshots.back().first);
      ASSERT_TRUE(read_tree(disk) == snapshots.back().second);
    } else if (choice == 7) {
      disk->syncer().sync_all();
      disk.mount();
    } else {
      disk.housekeeper->cleaner().clean(0.95, {});
    }
    if (snapshots.size() > 5) {
      remove(random.below(snapshots.size()));
    }
  }
  ASSERT_EQ(disk->snapshots().list().size(), snapshots.size());
  while (!snapshots.empty()) {
    const size_t index = random.below(snapshots.size());
    ASSERT_TRUE(read_tree(disk, disk->snapshots().find(snapshots[index].first).root) ==
                snapshots[index].second);
    remove(index);
  }
  for (const DirectoryEntry& directory : disk->names().list(kRootInode, 2, SIZE_MAX)) {
    for (const DirectoryEntry& file : disk->names().list(directory.inode, 2, SIZE_MAX)) {
      disk->names().unlink(directory.inode, file.name);
    }
    disk->names().remove_directory(kRootInode, directory.name);
  }
  expect_nothing_left_of_snapshots(disk);
  EXPECT_EQ(disk.totals().data_blocks, 0);
  EXPECT_EQ(live_blocks_without_twins(disk), disk.totals().metadata_blocks + 1);
  EXPECT_EQ(disk->health().damaged_blocks(), 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, SnapshotModel, testing::Range<uint64_t>(1, 5));

}  // namespace
}  // namespace tracklfs::test
