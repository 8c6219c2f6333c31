#include "damage/damage_fixture.hpp"
#include "lfs/format/bucket.hpp"

namespace tracklfs::test {
namespace {

class Repair : public DamageFixture {
 protected:
  void expect_repaired_without_loss(std::string_view finding) {
    const CheckReport found = repair();
    EXPECT_TRUE(mentions(found.text(), finding));
    EXPECT_FALSE(found.has_losses()) << found.text();
    EXPECT_EQ(harmed_paths(), Words{});
    EXPECT_TRUE(use_volume(*drive));
  }

  const LiveBlock& block_of_inode(const std::string& path) const {
    return specimen->block(TreeKind::kInodeTable, {},
                           specimen->inode(path).value / kInodesPerBlock);
  }

  void forge_inode(const std::string& path, const std::function<void(Inode&)>& edit) {
    const uint64_t slot = specimen->inode(path).value % kInodesPerBlock;
    forge_block(*drive, block_of_inode(path).owner, [&](Block& block) {
      edit(edit_as<std::array<Inode, kInodesPerBlock>>(block)[slot]);
    });
  }

  std::string found_path(const std::string& path) const {
    return fmt::format("/lost+found/#{}", specimen->inode(path).value);
  }

  void forbid_writes() const {
    drive->observe_writes([](const IoRequest&) { ADD_FAILURE() << "it writes"; });
  }
};

TEST_F(Repair, LeavesASoundVolumeUnwrittenEvenIfItHasCrashed) {
  for (const Specimen* sound : {&Specimen::clean(), &Specimen::crashed()}) {
    start_from(*sound);
    forbid_writes();
    EXPECT_FALSE(needs_check(*drive, clock));
    EXPECT_EQ(repair().text(), "");
    EXPECT_EQ(check().journal_commits, sound->commits.size());
  }
}

TEST_F(Repair, TheCheckNoticesAFlippedBitInEveryBlockInUseAndWritesNothing) {
  for (const LiveBlock& block : specimen->blocks) {
    start_from(Specimen::clean());
    flip_bit(block);
    forbid_writes();
    EXPECT_FALSE(check().clean()) << "at sector " << block.pointer.sector().value;
  }
}

TEST_F(Repair, RestoresASuperblockOrCheckpointFromItsCopy) {
  for (const size_t copy : {0, 1}) {
    for (const Sector place : {kSuperblockSectors[copy], kCheckpointSectors[copy]}) {
      start_from(Specimen::crashed());
      flip_bit(place);
      EXPECT_EQ(harmed_paths(), Words{});
      EXPECT_TRUE(needs_check(*drive, clock));
      expect_repaired_without_loss(fmt::format("at offset {} is damaged", byte_offset(place)));
    }
  }
}

TEST_F(Repair, FindsTheNewestCheckpointInTheLogWhenBothSlotsAreGone) {
  for (const Specimen* sound : {&Specimen::clean(), &Specimen::crashed()}) {
    start_from(*sound);
    bad_sectors.push_back(kCheckpointSectors[0]);
    flip_bit(kCheckpointSectors[1]);
    EXPECT_EQ(error_from([&] { const Volume volume(*drive, clock, kForReading); }), EUCLEAN);
    expect_repaired_without_loss("both checkpoint slots");
  }
}

TEST_F(Repair, NothingOfAnOlderVolumeOnTheDeviceComesBack) {
  start_from(Specimen::crashed());
  format_volume(*drive, clock, {.seed = 2});
  {
    Volume volume(*drive, clock, kForWriting);
    volume.names().create(kRootInode, "new", {S_IFREG | 0644});
    volume.syncer().sync_all();
  }
  EXPECT_EQ(look_at_damaged(*drive).size(), 2U);
  for (const Sector slot : kCheckpointSectors) {
    flip_bit(slot);
  }
  EXPECT_FALSE(repair().has_losses());
  const Sightings seen = look_at_damaged(*drive);
  EXPECT_EQ(seen.size(), 2U);
  EXPECT_TRUE(seen.contains("/new"));
}

TEST_F(Repair, WorksOutAnewEveryTableThatOnlyDescribesOthers) {
  for (const TreeKind tree : {TreeKind::kUsageTable, TreeKind::kUsageIndex, TreeKind::kInodeBitmap,
                              TreeKind::kOrphans, TreeKind::kDeferredFrees}) {
    SCOPED_TRACE(static_cast<int>(tree));
    start_from(Specimen::crashed());
    flip_bit(specimen->block(tree));
    expect_repaired_without_loss("is damaged");
  }
}

TEST_F(Repair, MovesBlocksAwayFromADamagedSummary) {
  flip_bit(specimen->segments.front().start);
  expect_repaired_without_loss("summaries are damaged");
}

TEST_F(Repair, ComparesTheUsageTableWithThePointers) {
  forge_block(*drive, specimen->block(TreeKind::kUsageTable).owner, [&](Block& block) {
    const Sector wronged = specimen->block("/home/big").pointer.sector();
    for (SegmentEntry& segment : edit_as<UsagePage>(block).entries) {
      if (segment.extent().contains(wronged)) {
        segment.live_sectors = 0;
      }
    }
  });
  expect_repaired_without_loss("usage table");
}

TEST_F(Repair, CorrectsLinkCountsAndParents) {
  forge_inode("/twin", [](Inode& inode) { inode.links = 1; });
  expect_repaired_without_loss("it has 2 links and not 1");

  start_from(Specimen::clean());
  forge_inode("/home/nested", [](Inode& inode) { inode.parent = kRootInode.value; });
  expect_repaired_without_loss("/home/nested: its inode names another directory");
}

TEST_F(Repair, KeepsLostDataFromPassingForZerosUntilItIsOverwritten) {
  flip_bit(specimen->block("/home/big", 7));
  EXPECT_EQ(repair().text(), "/home/big: lost blocks: 1, the first at byte 28672\n");
  EXPECT_TRUE(mentions(check().notes.at(0), "/home/big"));
  Volume volume(*drive, clock, kForWriting);
  EXPECT_EQ(look_at(volume, true).at("/home/big").digests.at({7}), kUnreadable);
  volume.files().write(specimen->inode("/home/big"), 7 * kBlockBytes,
                       *specimen->block("/home/big", 7).contents);
  EXPECT_EQ(harmed_paths(look_at(volume)), Words{});
}

TEST_F(Repair, PutsWhatALostDirectoryHeldIntoLostAndFound) {
  flip_bit(specimen->block("/home"));
  EXPECT_TRUE(mentions(repair().text(), "/home: the directory is damaged; lost names: 5"));
  const Sightings seen = look_at_damaged(*drive);
  EXPECT_EQ(seen.at("/lost+found").stat.mode, S_IFDIR | 0700U);
  EXPECT_TRUE(is_same(seen.at(found_path("/home/big")), specimen->sightings.at("/home/big")));
  EXPECT_TRUE(is_same(seen.at(found_path("/home/nested") + "/sparse"),
                      specimen->sightings.at("/home/nested/sparse")));
}

TEST_F(Repair, ListsByPathTheFilesWhoseInodesAreLost) {
  flip_bit(block_of_inode(fmt::format("/crowd/{:_<200}", 20)));
  const std::string found = repair().text();
  const Words harmed = harmed_paths();
  EXPECT_EQ(harmed.size(), kInodesPerBlock);
  for (const std::string& path : harmed) {
    EXPECT_TRUE(mentions(found, path + ": it is lost"));
  }
}

TEST_F(Repair, CutsADirectoryThatContainsItsAncestor) {
  const std::string name = "loop";
  forge_block(*drive, specimen->block("/home/nested").owner, [&](Block& block) {
    insert_entry(block, {first_key_of(name, specimen->super.hash_seed), specimen->inode("/home"),
                         S_IFDIR, name});
  });
  expect_repaired_without_loss("/home/nested/loop: it is a second name");
}

TEST_F(Repair, ALosslessOneLeavesLossesToTheAdministrator) {
  flip_bit(specimen->block("/home/big"));
  forbid_writes();
  const RepairReport report = repair_volume(*drive, clock, kForChecking, RepairScope::kLossless);
  EXPECT_FALSE(report.repaired);
  EXPECT_TRUE(report.remaining.has_losses());
}

TEST_F(Repair, APowerCutAtAnyWriteLosesNothingMore) {
  start_from(Specimen::crashed());
  for (const LiveBlock& block : {specimen->block(TreeKind::kUsageTable), specimen->block("/crowd"),
                                 specimen->block("/home/big", 3)}) {
    flip_bit(block);
  }
  flip_bit(specimen->segments.back().start);
  flip_bit(kCheckpointSectors[0]);
  Random random(1);
  std::vector<std::unique_ptr<FallibleDrive>> states;
  drive->observe_writes([&](const IoRequest&) {
    for (int count = 0; count < 4; ++count) {
      states.push_back(drive->after_power_cut(random));
    }
  });
  repair();
  const Sightings repaired = look_at_damaged(*drive);
  ASSERT_GT(states.size(), 16U);
  for (auto& state : states) {
    drive = std::move(state);
    repair();
    const Sightings seen = look_at_damaged(*drive);
    EXPECT_EQ(harmed_paths(seen), harmed_paths(repaired));
    EXPECT_EQ(seen.size(), repaired.size());
  }
}

}  // namespace
}  // namespace tracklfs::test
