// Lost index nodes, on volumes that have one copy of each.
#include <ranges>

#include "damage/live_damage.hpp"
#include "fuzz/targets.hpp"
#include "lfs/raw_access.hpp"

namespace tracklfs::test {
namespace {

class Salvage : public LiveDamage {
 protected:
  void write_blocks(InodeNumber file, uint64_t first, uint64_t count) {
    disk.write(file, first * kBlockBytes, random_text(random, count * kBlockBytes));
  }
  InodeNumber make_file(const std::string& name, uint64_t blocks) {
    const InodeNumber file = disk.create(name);
    write_blocks(file, 0, blocks);
    return file;
  }
  void make_small_files(uint64_t directories, uint64_t files_each) {
    for (uint64_t number = 0; number < directories; ++number) {
      const InodeNumber directory = disk.create(std::to_string(number), S_IFDIR);
      for (uint64_t file = 0; file < files_each; ++file) {
        disk.write(disk.create(std::to_string(file), S_IFREG, directory), 0, std::to_string(file));
      }
    }
  }
  void checkpoint() { disk->checkpoint(CheckpointReason::kRequest); }

  // Notes the truth, and leaves the disk as an unmount does.
  void settle() {
    disk->close();
    truth = look_at(*disk.volume);
  }
  Extent place_of(const Owner& owner) { return pointer_to(*disk.volume, owner).extent(); }
  Extent place_of(InodeNumber file, unsigned level, uint64_t index = 0) {
    return place_of(owner_in_file(*disk.volume, file, level, index));
  }
  Extent table_node(unsigned level, uint64_t index = 0) {
    return place_of({.tree = TreeKind::kInodeTable, .level = level, .index = {index}});
  }
  // Of the partial segment that holds `block`.
  Extent summary_of(Extent block) {
    for (Sector sector = block.start;; sector = sector - 1) {
      std::vector<std::byte> bytes(kBlockBytes);
      disk.memory.peek(byte_offset(sector), bytes);
      if (parse_summary(bytes, {sector, kMiB}, disk->superblock())) {
        return {sector, 1};
      }
    }
  }

  MemoryDevice zeroed_at(const std::vector<Extent>& places) const {
    MemoryDevice image(disk.memory);
    for (const Extent place : places) {
      zero_sectors(image, place);
    }
    return image;
  }

  void expect_rebuilt(const std::vector<Extent>& places) {
    MemoryDevice image = zeroed_at(places);
    const CheckReport found = repair(image);
    EXPECT_TRUE(mentions(found.text(), "rebuilt from the log has its checksum"));
    EXPECT_FALSE(found.has_losses()) << found.text();
    const Sightings seen = look_at_damaged(image);
    EXPECT_EQ(changed_paths(truth, seen).size(), 0U);
    EXPECT_EQ(seen.size(), truth.size());
  }

  TestVolume disk{{.format = first_format()}};
  Sightings truth;
};

TEST_F(Salvage, OneSectorOfTheInodeTablesIndexCostsNoneOf20020Files) {
  make_small_files(20, 1000);
  settle();
  ASSERT_EQ(truth.size(), 20'021U);
  expect_rebuilt({{table_node(2).start, 1}});
  expect_rebuilt({{table_node(1, 256).start, 1}});
}

TEST_F(Salvage, ANodeIsRebuiltTogetherWithItsLostChildAndTheNodesOfFilesBelow) {
  make_small_files(1, 200);
  const InodeNumber file = make_file("big", 5 * 256);
  settle();
  expect_rebuilt({table_node(1), place_of(file, 2), place_of(file, 1, 256)});
}

TEST_F(Salvage, DeletedInodesAndMergedBucketsStayDeleted) {
  const InodeNumber directory = disk.create("crowd", S_IFDIR);
  const auto name = [](uint64_t number) { return fmt::format("{:_<200}", number); };
  for (uint64_t number = 0; number < 1200; ++number) {
    disk.create(name(number), S_IFREG, directory);
  }
  checkpoint();
  for (uint64_t number = 0; number < 1200; ++number) {
    if (number / 40 % 5 != 0) {
      disk->names().unlink(directory, name(number));
    }
  }
  settle();
  expect_rebuilt({table_node(1)});
  expect_rebuilt({place_of(directory, 1)});
}

TEST_F(Salvage, HolesReservationsAndTruncationsComeBackAsTheyWere) {
  const std::vector<std::function<void(InodeNumber)>> changes{
      [&](InodeNumber file) { disk->files().punch_hole(file, 20 * kBlockBytes, 7 * kBlockBytes); },
      [&](InodeNumber file) { disk->files().reserve(file, 0, 90 * kBlockBytes, true); },
      [&](InodeNumber file) { disk->inodes().change(file, {.size = 33 * kBlockBytes + 5}); },
      [&](InodeNumber file) { write_blocks(file, 200, 3); }};
  std::vector<InodeNumber> files;
  for (const auto& change : changes) {
    files.push_back(make_file(std::to_string(files.size()), 50));
    checkpoint();
    write_blocks(files.back(), 5, 3);
    change(files.back());
  }
  settle();
  for (const InodeNumber file : files) {
    expect_rebuilt({place_of(file, 1)});
  }
}

TEST_F(Salvage, BlocksThatTheCleanerHasMovedVerifyThoughTheirOldPlacesAreReused) {
  const InodeNumber file = disk.create("moved");
  const InodeNumber filler = disk.create("filler");
  for (uint64_t block = 0; block < 100; block += 4) {
    write_blocks(file, block, 4);
    write_blocks(filler, block, 4);
    disk->relocator().place_data(file);
    disk->relocator().place_data(filler);
  }
  checkpoint();
  const Extent before = place_of(file, 0, 50);
  disk->inodes().change(filler, {.size = 0});
  disk.remount();
  disk.housekeeper->cleaner().clean(1);
  write_blocks(filler, 0, 1000);
  settle();
  ASSERT_NE(place_of(file, 0, 50), before);
  expect_rebuilt({place_of(file, 1)});
}

TEST_F(Salvage, WritesThatACrashAbandonedAreNotTakenIn) {
  const InodeNumber file = make_file("file", 20);
  checkpoint();
  write_blocks(file, 3, 2);
  disk->relocator().place_data(file);
  RawAccess(*disk.volume).write_placed_blocks();
  disk.mount();
  write_blocks(file, 10, 1);
  settle();
  expect_rebuilt({place_of(file, 1)});
}

TEST_F(Salvage, TheJournalIsReplayedOverTheRebuiltNode) {
  make_small_files(1, 200);
  const InodeNumber file = make_file("file", 20);
  checkpoint();
  const std::vector places{place_of(file, 1), table_node(1)};
  write_blocks(file, 3, 2);
  disk.create("new");
  disk->syncer().sync_all();
  truth = look_at(*disk.volume);
  expect_rebuilt({places[0]});
  expect_rebuilt(places);
}

TEST_F(Salvage, AVerifiedNodeNeedsNoConsentAndAPowerCutLosesNothing) {
  make_small_files(1, 200);
  settle();
  FallibleDrive drive(zeroed_at({table_node(1)}));
  std::vector<std::unique_ptr<FallibleDrive>> states;
  drive.observe_writes([&](const IoRequest&) { states.push_back(drive.after_power_cut(random)); });
  EXPECT_TRUE(repair_volume(drive, clock, kForChecking, RepairScope::kLossless).repaired);
  ASSERT_GT(states.size(), 4U);
  for (const auto& state : states) {
    EXPECT_FALSE(repair(*state).has_losses());
    EXPECT_EQ(changed_paths(truth, look_at_damaged(*state)), Words{});
  }
}

TEST_F(Salvage, AnOlderVersionOfAFilesBlockGoesOnlyToLostAndFound) {
  const InodeNumber file = make_file("file", 20);
  checkpoint();
  const uint32_t older = look_at(*disk.volume).at("/file").digests.at({7});
  disk.remount();
  write_blocks(file, 7, 1);
  settle();
  MemoryDevice image = zeroed_at({place_of(file, 1), summary_of(place_of(file, 0, 7))});

  const std::string copy = fmt::format("/lost+found/#{}.unverified", file.value);
  EXPECT_TRUE(mentions(repair(image).text(),
                       "/file: what the log has for its lost blocks could not be verified, and "
                       "goes to " +
                           copy));
  const Sightings seen = look_at_damaged(image);
  EXPECT_EQ(seen.at("/file").digests.at({7}), kUnreadable);
  auto expected = truth.at("/file").digests;
  expected[{7}] = older;
  EXPECT_EQ(seen.at(copy).digests, expected);
  EXPECT_TRUE(use_volume(image));
}

TEST_F(Salvage, EveryFileUnderAnUnverifiedNodeOfTheInodeTableIsNamed) {
  make_small_files(1, 200);
  const InodeNumber file = make_file("file", 1);
  disk.remount();
  write_blocks(file, 0, 2);
  settle();
  const Extent inodes =
      place_of({.tree = TreeKind::kInodeTable, .index = {file.value / kInodesPerBlock}});
  MemoryDevice image = zeroed_at({table_node(1), summary_of(inodes)});

  const CheckReport found = repair(image);
  const Sightings seen = look_at_damaged(image);
  EXPECT_GT(seen.size(), 180U);
  EXPECT_TRUE(mentions(found.text(), "/0/5: it could not be verified"));
  const Words changed = changed_paths(truth, seen);
  EXPECT_EQ(std::ranges::count(changed, "/file"), 1);
  for (const std::string& path : changed) {
    EXPECT_GT(std::ranges::count(found.findings, path, &Finding::path), 0) << path;
  }

  const auto reminders = [&] { return check_volume(image, clock, kForChecking).notes; };
  ASSERT_EQ(reminders().size(), 1U);
  EXPECT_TRUE(mentions(reminders()[0], "/lost+found/unverified.txt: an earlier repair"));
  Volume volume(image, clock, kForWriting);
  const Stat list = seen.at("/lost+found/unverified.txt").stat;
  std::string text(list.size, ' ');
  volume.files().read(list.inode, 0, std::as_writable_bytes(std::span(text)));
  for (const auto& [path, sighting] : seen) {
    EXPECT_TRUE(path.starts_with("/lost+found") || path.empty() ||
                mentions(text, "\n" + path + "\n"))
        << path;
  }
  volume.names().unlink(seen.at("/lost+found").stat.inode, "unverified.txt");
  volume.close();
  EXPECT_EQ(reminders(), Words{});
}

// Overwrites keep the cleaner busy, so most nodes have moved blocks, and few have a whole history.
TEST_F(Salvage, OnAnAgedVolumeEachNodeComesBackExactlyOrItsFileIsNamed) {
  static constexpr uint64_t kBlocks = 128;
  std::vector<InodeNumber> files;
  while (files.size() < 30) {
    files.push_back(make_file(std::to_string(files.size()), kBlocks));
  }
  for (uint64_t step = 0; step < 7000; ++step) {
    write_blocks(files[random.below(random.chance(0.8) ? 6 : files.size())], random.below(kBlocks),
                 1);
    if (step % 16 == 0) {
      disk->relocator().place_data(files[step / 16 % 6]);
    }
    if (step % 200 == 0) {
      checkpoint();
    }
  }
  settle();
  ASSERT_GT(disk.cost().cleaned_segments, 100U);
  std::vector<Extent> nodes;
  for (const InodeNumber file : files) {
    nodes.push_back(place_of(file, 1));
  }
  MemoryDevice image = zeroed_at(nodes);
  const CheckReport found = repair(image);
  const Sightings seen = look_at_damaged(image);
  const Words changed = changed_paths(truth, seen);
  RecordProperty("unverified_of_30", static_cast<int>(changed.size()));
  EXPECT_LE(changed.size(), files.size() / 10);
  for (const std::string& path : changed) {
    EXPECT_TRUE(mentions(found.text(), path + ": what the log has"));
    const auto copy = fmt::format("/lost+found/#{}.unverified", truth.at(path).stat.inode.value);
    const auto is_current = [&](const auto& block) {
      return truth.at(path).digests.at(block.first) == block.second;
    };
    EXPECT_GE(std::ranges::count_if(seen.at(copy).digests, is_current), int64_t{kBlocks} * 9 / 10);
    EXPECT_EQ(std::ranges::count(seen.at(path).digests | std::views::values, kUnreadable),
              int64_t{kBlocks});
  }
}

// The reserves are counted in the longest segment, so a longer one could leave no room to clean.
TEST_F(Salvage, ARemadeUsageTableHasNoLongerSegmentsThanTheVolumeHad) {
  TestSetup setup{.format = first_format()};
  setup.format.tracks.append(TrackRun{Sector{0}, 96, 682});
  TestVolume tracked(setup);
  const uint32_t longest = tracked.totals().longest_segment_sectors;
  ASSERT_LT(longest, tracked->superblock().fixed_segment_sectors);
  tracked->close();
  zero_sectors(tracked.memory, pointer_to(*tracked.volume, {TreeKind::kUsageTable}).extent());
  repair(tracked.memory);
  tracked.mount();
  EXPECT_LE(tracked.totals().longest_segment_sectors, longest);
}

TEST_F(Salvage, ASuperblockForgedToAskForSegmentsAsLongAsItsVolumeCanBeRepaired) {
  Superblock super = Specimen::crashed().super;
  super.read_only_features = 0;
  super.journal_start = 0x1500;
  super.journal_sectors = 0x1026;
  super.page_sectors = 0x3c4400;
  super.write_granule_bytes = 0x600;
  super.fixed_segment_sectors = 0x8000;
  EXPECT_NO_THROW(fuzz_target("superblock").run(bytes_of(super)));
}

}  // namespace
}  // namespace tracklfs::test
