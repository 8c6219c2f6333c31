// Checking, scrubbing and repairing volumes that have snapshots.
#include "check/scrub.hpp"
#include "cleaner/cleaner.hpp"
#include "damage/live_damage.hpp"
#include "lfs/store/forwards.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/tables/run_lists.hpp"
#include "snapshots/tree_model.hpp"

namespace tracklfs::test {
namespace {

class SnapshotCheck : public LiveDamage {
 protected:
  static constexpr uint64_t kFileBlocks = 600;

  // "table" differs in its first block alone between "one", "two" and the live files.
  void make_history() {
    file = disk.create("table", S_IFREG, disk.create("db", S_IFDIR));
    disk.write(file, 0, random_text(random, kFileBlocks * kBlockBytes));
    for (const char* name : {"one", "two"}) {
      take(name);
      disk.write(file, 0, random_text(random, kBlockBytes));
    }
    disk.remount();
  }
  void take(const std::string& name) {
    models[name] = read_tree(disk);
    disk->snapshots().create({name});
  }

  Owner in_file(unsigned level, uint64_t index) {
    return owner_in_file(*disk.volume, file, level, index);
  }
  LiveBlock block_of(const std::string& snapshot, const Owner& owner) {
    return disk.parts().store.transact([&](const Transaction& tx) {
      return look_up(tx, snapshot.empty() ? tx.live() : View::of(*tx.snapshots().named(snapshot)),
                     owner);
    });
  }
  // Closes the volume, and zeros the blocks and their twins.
  void destroy(const std::vector<std::pair<std::string, Owner>>& blocks) {
    disk.remount();
    disk->close();
    std::vector<Sector> places;
    for (const auto& [snapshot, owner] : blocks) {
      const Location location = block_of(snapshot, owner).location;
      ASSERT_TRUE(location.has_valid_length());
      places.push_back(location.start());
      places.push_back(disk->twins().twin_of(location.start()).value_or(location.start()));
    }
    for (const Sector place : places) {
      zero_sectors(disk.memory, {place, kSectorsPerBlock});
    }
  }
  void forward_everything() {
    std::optional next = BlockIndex{0};
    std::vector<LiveBlock> blocks =
        disk->relocator().find_in_file({file, in_file(0, 0).incarnation}, next, kFileBlocks);
    for (const char* name : {"one", "two"}) {
      for (const Owner& owner : {in_file(0, 0), in_file(1, 0), Owner{TreeKind::kInodeTable}}) {
        blocks.push_back(block_of(name, owner));
      }
    }
    disk->relocator().reader().read_blocks(blocks);
    ASSERT_EQ(disk->relocator().move(
                  blocks, [](const LiveBlock&) { return Relocator::Destination::kByAge; }, 0),
              blocks.size());
  }

  CheckReport check() { return check_volume(disk.device(), clock, kForChecking); }
  CheckReport repair_and_mount() {
    CheckReport found = repair(disk.device());
    disk.mount();
    return found;
  }
  static Words paths_in(const CheckReport& report) {
    std::set<std::string> paths;
    for (const Finding& finding : report.findings) {
      paths.insert(finding.path);
    }
    return {paths.begin(), paths.end()};
  }
  int error_reading(const std::string& snapshot, uint64_t index) {
    const InodeNumber inode = in_snapshot(snapshot_of(disk->snapshots().find(snapshot).root), file);
    return error_from([&] { disk.read(inode, index * kBlockBytes, kBlockBytes); });
  }
  void expect_snapshots_right() {
    for (const auto& [name, model] : models) {
      EXPECT_TRUE(read_tree(disk, disk->snapshots().find(name).root) == model) << name;
    }
  }
  void expect_space_comes_back() {
    for (const SnapshotInfo& snapshot : disk->snapshots().list()) {
      disk->snapshots().remove(snapshot.name);
      disk.catch_up();
      disk.remount();
      EXPECT_EQ(check().text(), "");
    }
    disk->names().unlink(inode_at(disk, kRootInode, "db"), "table");
    disk->names().remove_directory(kRootInode, "db");  // a live block keeps its forward
    expect_nothing_left_of_snapshots(disk);
    disk->close();
    EXPECT_EQ(check().text(), "");
  }
  void expect_lost_nodes_rebuilt() {
    const TreeContents live = read_tree(disk);
    destroy({{"", in_file(1, 256)}, {"", in_file(1, 0)}, {"one", in_file(1, 0)}});
    const CheckReport found = repair_and_mount();
    EXPECT_FALSE(found.has_losses()) << found.text();
    EXPECT_TRUE(mentions(found.text(), "/.snapshots/two/db/table: an index node"));
    EXPECT_TRUE(read_tree(disk) == live);
    expect_snapshots_right();
    expect_space_comes_back();
  }
  void tamper(const std::function<void(Irreversible&)>& change) {
    disk.parts().store.transact(change);
    disk->close();
  }

  TestVolume disk{{.device_bytes = 64 * kMiB}};
  InodeNumber file;
  std::map<std::string, TreeContents> models;
};

TEST_F(SnapshotCheck, FindsNothingWrongAtAnyStepOfARandomHistory) {
  for (uint64_t round = 0; round < 60; ++round) {
    for (uint64_t left = random.below(20); left > 0; --left) {
      change_at_random(disk, random, 3000 * kKiB);
      random.chance(0.2) ? disk.housekeeper->step() : disk->advance_checkpoint();
    }
    const std::vector<SnapshotInfo> all = disk->snapshots().list();
    const uint64_t choice = random.below(10);
    if (all.empty() || (choice < 4 && all.size() < 5)) {
      disk->snapshots().create({fmt::format("s{}", round)});
    } else if (choice < 5) {
      disk->snapshots().remove(all[random.below(all.size())].name);
    } else if (choice == 5) {
      disk->snapshots().roll_back(all[random.below(all.size())].name);
    } else if (choice < 8) {
      disk.housekeeper->cleaner().clean(0.95, {});
    }
    disk->syncer().sync_all();
    ASSERT_EQ(check().text(), "") << "in round " << round;
    if (round % 10 == 0) {
      ASSERT_EQ(scrub_volume(*disk.volume).text(), "") << "in round " << round;
    }
  }
}

TEST_F(SnapshotCheck, VerifiesEachBlockOnce) {
  make_history();
  const uint64_t blocks = live_blocks_without_twins(disk);
  EXPECT_EQ(check().stored_blocks, blocks);
  EXPECT_NEAR(ratio(scrub_volume(*disk.volume).stored_blocks, blocks), 1, ratio(2, blocks));
}

TEST_F(SnapshotCheck, FindsABlockOnTheWrongList) {
  make_history();
  tamper([](Irreversible& tx) { push_run(tx, held_list_of(1), *pop_run(tx, held_list_of(0), 1)); });
  EXPECT_EQ(paths_in(check()), (Words{"/.snapshots/one", "/.snapshots/two"}));
  EXPECT_FALSE(repair_and_mount().has_losses());
  expect_snapshots_right();
  expect_space_comes_back();
}

TEST_F(SnapshotCheck, FindsAWrongCountAndAForwardOfNothing) {
  make_history();
  tamper([](Irreversible& tx) {
    tx.count_as_held(3 * kBlockBytes);
    ForwardWriter(tx).set({1, Sector{12345}}, Sector{54321});
  });
  const CheckReport found = repair_and_mount();
  EXPECT_TRUE(mentions(found.text(), "snapshots hold"));
  EXPECT_TRUE(mentions(found.text(), "the forwarding table disagrees"));
  expect_space_comes_back();
}

TEST_F(SnapshotCheck, NamesEachSnapshotThatDamagedDataTouchesAndKeepsThem) {
  make_history();
  forward_everything();
  destroy({{"", in_file(0, 300)}, {"one", in_file(0, 0)}});
  const Words touched{"/.snapshots/one/db/table", "/.snapshots/two/db/table", "/db/table"};
  disk.mount();
  const CheckReport scrubbed = scrub_volume(*disk.volume);
  EXPECT_EQ(paths_in(scrubbed), touched);
  EXPECT_TRUE(mentions(scrubbed.text(), "one/db/table: damaged blocks: 2, the first at byte 0"));
  disk->close();

  EXPECT_EQ(paths_in(repair_and_mount()), touched);
  EXPECT_EQ(error_reading("one", 0), EIO);
  EXPECT_EQ(error_reading("one", 1), 0);
  EXPECT_EQ(error_reading("two", 0), 0);
  EXPECT_EQ(error_reading("two", 300), EIO);
  EXPECT_EQ(disk->health().damaged_blocks(), 0);
  const CheckReport later = scrub_volume(*disk.volume);
  EXPECT_EQ(later.text(), "");
  EXPECT_EQ(later.notes.size(), 3);
  expect_space_comes_back();
}

TEST_F(SnapshotCheck, RollingBackToWhatWasGivenUpLosesOnlyThat) {
  make_history();
  destroy({{"one", in_file(0, 0)}});
  repair_and_mount();
  disk->snapshots().roll_back("one");
  EXPECT_EQ(error_from([&] { disk.read(file, 0, 1); }), EIO);
  disk->close();
  EXPECT_TRUE(mentions(repair_and_mount().text(), "/db/table: lost blocks: 1"));
  expect_space_comes_back();
}

TEST_F(SnapshotCheck, RebuildsLostIndexNodesForAllWhoShareThem) {
  make_history();
  expect_lost_nodes_rebuilt();
}

TEST_F(SnapshotCheck, RebuildsLostIndexNodesOfBlocksThatHaveMoved) {
  make_history();
  forward_everything();
  expect_lost_nodes_rebuilt();
}

TEST_F(SnapshotCheck, RebuildsANodeWhoseFirstHolderHasLostTheWayToIt) {
  make_history();
  destroy({{"one", {TreeKind::kInodeTable}}, {"two", in_file(1, 256)}});
  repair_and_mount();
  models.erase("one");
  expect_snapshots_right();
  expect_space_comes_back();
}

TEST_F(SnapshotCheck, ASnapshotWithoutItsInodesCostsTheOthersNothing) {
  make_history();
  take("three");
  disk.write(file, kBlockBytes, "later");
  destroy({{"two", {TreeKind::kInodeTable}}});
  const CheckReport found = repair_and_mount();
  EXPECT_EQ(found.text(), "/.snapshots/two: the inode table is damaged\n");
  EXPECT_TRUE(found.has_losses());
  EXPECT_EQ(error_reading("two", 1), EIO);
  models.erase("two");
  disk->snapshots().remove("three");
  models.erase("three");
  disk.write(file, 0, random_text(random, kFileBlocks * kBlockBytes));
  disk.catch_up();
  expect_snapshots_right();
  expect_space_comes_back();
}

TEST_F(SnapshotCheck, RebuildsLostTablesWithoutLoss) {
  make_history();
  forward_everything();
  for (const Owner& owner :
       {Owner{.tree = TreeKind::kRunLists, .index = held_list_of(0)}, Owner{TreeKind::kForwards},
        Owner{.tree = TreeKind::kForwards, .index = {1}}, Owner{TreeKind::kUsageTable}}) {
    destroy({{"", owner}});
    const CheckReport found = repair_and_mount();
    EXPECT_FALSE(found.clean());
    EXPECT_FALSE(found.has_losses()) << found.text();
    expect_snapshots_right();
  }
  expect_space_comes_back();
}

TEST_F(SnapshotCheck, ALostBlockOfTheTableCostsOnlyItsSnapshots) {
  make_history();
  for (uint64_t index = 0; index < kSnapshotsPerBlock; ++index) {
    disk.write(file, index * kBlockBytes, "changed");
    take(fmt::format("s{}", index));
  }
  destroy({{"", {TreeKind::kSnapshotTable}}});
  EXPECT_TRUE(mentions(repair_and_mount().text(), "the snapshot table is damaged"));
  std::erase_if(models, [](const auto& model) { return model.first < "s4" || model.first > "s5"; });
  EXPECT_EQ(disk->snapshots().list().size(), 2);
  expect_snapshots_right();
  expect_space_comes_back();
}

TEST_F(SnapshotCheck, MovesHeldBlocksWhoseSummaryIsLost) {
  make_history();
  disk->names().unlink(inode_at(disk, kRootInode, "db"), "table");
  const Owner owner{TreeKind::kContents, file, 0, 0, {300}};
  const Sector place = disk->files().map(in_snapshot(1, file), owner.index, 1).front().extent.start;
  disk.create("table", S_IFREG, inode_at(disk, kRootInode, "db"));
  disk->close();
  for (const SegmentEntry& segment : disk.segments()) {
    if (segment.extent().contains(place)) {
      zero_sectors(disk.memory, {segment.extent().start, 1});
    }
  }
  const CheckReport found = repair_and_mount();
  EXPECT_TRUE(mentions(found.text(), "summaries are damaged"));
  EXPECT_FALSE(found.has_losses());
  expect_snapshots_right();
  expect_space_comes_back();
}

TEST_F(SnapshotCheck, AnInterruptedReceiveIsNoDamage) {
  make_history();
  const TreeContents live = read_tree(disk);
  disk->snapshots().begin_receive();
  tamper([&](Irreversible& tx) { InodeTable(tx).edit(file).links = 7; });
  EXPECT_EQ(check().text(), "");

  zero_sectors(disk.memory, block_of("one", in_file(0, 0)).location.extent);
  EXPECT_EQ(paths_in(repair_and_mount()), (Words{"", "/.snapshots/one/db/table"}));
  EXPECT_TRUE(read_tree(disk) == live);
  EXPECT_EQ(disk->inodes().stat(file).links, 1);
  expect_space_comes_back();
}

TEST_F(SnapshotCheck, AScrubMissesNothingWhileSnapshotsComeAndGo) {
  make_history();
  destroy({{"", in_file(0, 599)}});
  disk.mount();
  bool changed = false;
  const CheckReport report = scrub_volume(*disk.volume, [&](uint64_t, uint64_t) {
    if (!std::exchange(changed, true)) {
      disk->snapshots().remove("one");
      disk->snapshots().create({"three"});
      disk.write(file, 599 * kBlockBytes, random_text(random, kBlockBytes));
      disk.catch_up();
    }
    return true;
  });
  EXPECT_EQ(paths_in(report), (Words{"/.snapshots/three/db/table", "/.snapshots/two/db/table"}));
}

}  // namespace
}  // namespace tracklfs::test
