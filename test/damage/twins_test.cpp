// The second copy of metadata.
#include "check/scrub.hpp"
#include "damage/damage_fixture.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/raw_access.hpp"
#include "maintenance/add_twins.hpp"

namespace tracklfs::test {
namespace {

// An unmounted volume that is just large enough for its tables to have index nodes.
struct Orchard {
  explicit Orchard(bool twins) {
    VirtualClock clock;
    super =
        format_volume(image, clock, {.segment_bytes = 32 * kKiB, .seed = 1, .twins = twins}).super;
    Volume volume(image, clock, kForWriting);
    plant(volume);
    volume.close();
    sightings = look_at(volume);
    for (uint64_t page = 0; page < volume.segments().pages(); ++page) {
      for (const SegmentStatus& segment : volume.segments().updated_page(page)) {
        if (!segment.entry.is_empty()) {
          segments.push_back(segment.entry);
        }
      }
    }
    checkpoint = read_checkpoints(image, super)[0].value();
  }

  static void plant(Volume& volume) {
    Random random(1);
    const auto make = [&](InodeNumber directory, const std::string& name, const NewInode& inode) {
      return volume.names().create(directory, name, inode).inode;
    };
    const auto write = [&](InodeNumber file, uint64_t offset, size_t length) {
      volume.files().write(file, offset, text_bytes(random_text(random, length)));
    };
    const InodeNumber crowd = make(kRootInode, "crowd", {S_IFDIR | 0750});
    for (int number = 0; number < 140; ++number) {
      const InodeNumber file = make(crowd, fmt::format("{:_<60}", number), {S_IFREG | 0644});
      write(file, 0, number % 70 == 0 ? 5000 : 30);
      if (number % 16 > 1 && number % 70 != 0) {
        volume.inodes().forget(file, 1);
        volume.names().unlink(crowd, fmt::format("{:_<60}", number));
      }
    }
    for (int number = 0; number < 24; ++number) {
      volume.names().link(crowd + 1, crowd, fmt::format("{:-<250}", number));
    }
    const InodeNumber sparse =
        make(kRootInode, "sparse",
             {.mode = S_IFREG | 0600, .xattrs = {{"user.colour", std::string(100, 'g')}}});
    for (const uint64_t offset : {0 * kMiB, kMiB - kBlockBytes, 2 * kMiB, 600 * kMiB}) {
      write(sparse, offset, 100);
    }
    make(kRootInode, "link", {.mode = S_IFLNK | 0777, .symlink_target = std::string(300, 'l')});
  }

  static const Orchard& with_twins() {
    static const Orchard kOrchard(true);
    return kOrchard;
  }
  static const Orchard& without_twins() {
    static const Orchard kOrchard(false);
    return kOrchard;
  }

  MemoryDevice image{40 * kMiB};
  Superblock super{};
  CheckpointRecord checkpoint{};
  Sightings sightings;
  std::vector<SegmentEntry> segments;  // in use
};

class TwinnedVolume : public DamageFixture {
 protected:
  void start_with(const Orchard& chosen) {
    orchard = &chosen;
    drive = std::make_unique<FallibleDrive>(chosen.image);
    bad_sectors.clear();
    drive->choose_fates([this](const IoRequest& request) {
      const auto is_touched = [&](Sector sector) { return request.extent().contains(sector); };
      if (request.kind == IoRequest::Kind::kWrite) {
        std::erase_if(bad_sectors, is_touched);
      }
      const bool fails = std::ranges::any_of(bad_sectors, is_touched);
      failed_reads += fails ? 1 : 0;
      return fails ? FallibleDrive::Fate::kFailed : FallibleDrive::Fate::kDone;
    });
  }
  void zero(Extent extent) const { edit_sectors(extent, zero_bytes); }
  void zero_each(bool (SegmentEntry::*is_chosen)() const) const {
    for (const SegmentEntry& segment : orchard->segments) {
      if ((segment.*is_chosen)()) {
        zero(segment.extent());
      }
    }
  }

  // Every name, inode and attribute must be as it was. Returns the unreadable blocks of each file.
  std::map<InodeNumber, std::vector<BlockIndex>> lost_data(Volume& volume) const {
    std::map<InodeNumber, std::vector<BlockIndex>> lost;
    for (const auto& [path, truth] : orchard->sightings) {
      const InodeNumber number = truth.stat.inode;
      if (!path.empty()) {
        const size_t slash = path.rfind('/');
        const InodeNumber parent = orchard->sightings.at(path.substr(0, slash)).stat.inode;
        EXPECT_EQ(volume.names().lookup(parent, path.substr(slash + 1)).value().inode, number);
      }
      const Stat stat = volume.inodes().stat(number);
      EXPECT_EQ(std::tie(stat.mode, stat.links, stat.size),
                std::tie(truth.stat.mode, truth.stat.links, truth.stat.size));
      EXPECT_EQ(volume.inodes().xattrs(number).size(), truth.xattrs.size());
      if (S_ISLNK(stat.mode)) {
        EXPECT_EQ(volume.inodes().read_link(number), truth.symlink_target);
      }
      for (const auto& [index, digest] : truth.digests) {
        Block block{};
        try {
          volume.files().read(number, byte_offset(index), block);
          EXPECT_EQ(digest_of(block), digest) << path;
        } catch (const Error&) {
          EXPECT_GT(stat.size, sizeof(WideRoot)) << path << " lies in its inode";
          lost[number].push_back(index);
        }
      }
    }
    return lost;
  }
  void expect_at_most_a_mebibyte_lost(Volume& volume) const {
    const auto lost = lost_data(volume);
    ASSERT_LE(lost.size(), 1U);
    for (const auto& [file, blocks] : lost) {
      EXPECT_EQ(byte_offset(blocks.front()) / kMiB, byte_offset(blocks.back()) / kMiB);
    }
  }
  void expect_whole() {
    Volume volume(*drive, clock, kForReading);
    EXPECT_TRUE(lost_data(volume).empty());
  }

  // It also finds whatever has one good copy, so that upkeep restores it.
  void work_on_it() {
    Volume volume(*drive, clock, kForWriting);
    Housekeeper housekeeper(volume, {});
    const InodeNumber crowd = orchard->sightings.at("/crowd").stat.inode;
    volume.files().write(volume.names().create(crowd, "later", {S_IFREG | 0644}).inode, 0,
                         text_bytes(std::string(5000, 'l')));
    volume.syncer().sync_all();
    scrub_volume(volume, {}, {});
    housekeeper.rest();
    EXPECT_EQ(volume.twins().bad_copies(), 0U);
    expect_at_most_a_mebibyte_lost(volume);
    volume.close();
  }

  // Nothing may be lost with either half of every pair.
  void expect_all_twinned() {
    EXPECT_EQ(check().text(), "");
    Volume volume(*drive, clock, kForReading);
    EXPECT_FALSE(volume.twins().has_singles());
    for (SingleFinder finder = volume.find_singles(); !finder.is_finished();) {
      EXPECT_EQ(finder.next().size(), 0U);
    }
  }

  const Orchard* orchard = nullptr;
  uint64_t failed_reads = 0;
};

TEST_F(TwinnedVolume, LosesNoNameInodeOrAttributeToAnyOneSector) {
  const Orchard& whole = Orchard::with_twins();
  ASSERT_GT(whole.checkpoint.inode_table.level, 0);
  ASSERT_GT(whole.checkpoint.usage_table.level, 0);
  std::vector<Extent> used = whole.super.reserved_extents();
  std::erase_if(used, [](Extent extent) { return extent.sectors > kSectorsPerBlock; });
  for (const Sector place : {kSuperblockSectors[0], kSuperblockSectors[1], kCheckpointSectors[0],
                             kCheckpointSectors[1], Sector{whole.super.journal_start}}) {
    used.push_back({place, kSectorsPerBlock});
  }
  std::ranges::transform(whole.segments, std::back_inserter(used), &SegmentEntry::extent);

  // A block fails as a whole, so a writable mount is tried for one sector of each.
  const uint64_t stride = std::getenv("TRACKLFS_FULL") != nullptr ? 1 : kSectorsPerBlock;
  for (const Extent extent : used) {
    for (Sector sector = extent.start; sector < extent.end() && !HasFailure(); ++sector) {
      SCOPED_TRACE(fmt::format("sector {}", sector.value));
      start_with(whole);
      (sector.value + sector.value / stride) % 2 == 0 ? bad_sectors.push_back(sector)
                                                      : flip_bit(sector);
      Volume volume(*drive, clock, kForReading);
      expect_at_most_a_mebibyte_lost(volume);
      if ((sector - extent.start) % stride == 0) {
        work_on_it();
      }
    }
  }
}

TEST_F(TwinnedVolume, LosesOnlyFileDataToAnyZeroedMebibyte) {
  for (const SegmentEntry& segment : Orchard::with_twins().segments) {
    SCOPED_TRACE(fmt::format("from sector {}", segment.start.value()));
    start_with(Orchard::with_twins());
    zero({segment.extent().start, kMiB / kSectorBytes});
    repair();
    Volume volume(*drive, clock, kForReading);
    lost_data(volume);
  }
}

TEST_F(TwinnedVolume, KeepsItsCopiesFarApart) {
  const Orchard& whole = Orchard::with_twins();
  EXPECT_GT(std::ranges::count_if(whole.segments, &SegmentEntry::is_original), 2);
  for (const SegmentEntry& segment : whole.segments) {
    if (segment.is_paired()) {
      EXPECT_GE(std::max(segment.twin, segment.start) - std::min(segment.twin, segment.start),
                whole.super.shape().segment_area.sectors / 8);
    }
  }
}

TEST_F(TwinnedVolume, RestoresWhatReadsFindWithoutAScrubAndCountsIt) {
  start_with(Orchard::with_twins());
  zero_each(&SegmentEntry::is_original);
  Volume volume(*drive, clock, kForWriting);
  Housekeeper housekeeper(volume, {});
  EXPECT_TRUE(lost_data(volume).empty());
  const uint64_t met = volume.twins().bad_copies();
  EXPECT_GT(met, 10U);
  housekeeper.rest();
  EXPECT_EQ(volume.twins().bad_copies(), 0U);
  EXPECT_GE(volume.health().drive_errors().counts().repaired_blocks, met);
  EXPECT_EQ(volume.health().damaged_blocks(), 0U);
  volume.close();

  Volume again(*drive, clock, kForReading);
  EXPECT_TRUE(lost_data(again).empty());
  EXPECT_EQ(again.twins().bad_copies(), 0U);
}

TEST_F(TwinnedVolume, AsksForABadSectorOnlyOnce) {
  start_with(Orchard::with_twins());
  bad_sectors.push_back(Root(orchard->checkpoint.inode_table).entries().pointer(0).sector());
  Volume volume(*drive, clock, kForReading);
  volume.inodes().stat(kRootInode);
  EXPECT_EQ(failed_reads, 1U);
}

TEST_F(TwinnedVolume, HasFsckRestoreEitherHalfWithoutLoss) {
  for (const auto half : {&SegmentEntry::is_original, &SegmentEntry::is_copy}) {
    start_with(Orchard::with_twins());
    zero_each(half);
    const CheckReport found = repair();
    EXPECT_TRUE(mentions(found.text(), "one damaged copy"));
    EXPECT_FALSE(found.has_losses()) << found.text();
    expect_whole();
    expect_all_twinned();
  }
}

// A repair counts the blocks in use after it has dropped the usage table.
TEST_F(TwinnedVolume, FindsATwinAgainWithoutTheUsageTableHoweverManyCopiesAreBad) {
  start_with(Orchard::with_twins());
  const Pointer node = Root(orchard->checkpoint.inode_table).entries().pointer(0);
  zero(node.extent());
  Volume volume(*drive, clock, kForReading);
  for (uint64_t other = 0; other < 70'000; ++other) {
    volume.twins().note_bad_copy({kTiB + other}, {2 * kTiB + other});
  }
  const RawAccess raw(volume);
  ASSERT_TRUE(raw.reader.read({node.extent(), node.checksum}));
  raw.store.transact([](Irreversible& tx) { tx.state().usage_table = {}; });
  EXPECT_TRUE(raw.reader.read({node.extent(), node.checksum}));
}

TEST_F(TwinnedVolume, HasAScrubFindBadCopiesThatNoReadWouldMeet) {
  start_with(Orchard::with_twins());
  zero_each(&SegmentEntry::is_copy);
  {
    Volume volume(*drive, clock, kForReading);
    EXPECT_TRUE(mentions(scrub_volume(volume, {}, {}).text(), "one damaged copy"));
  }
  work_on_it();
  expect_all_twinned();
}

TEST_F(TwinnedVolume, IsPairedAnewAfterLosingBothCopiesOfItsUsageTable) {
  start_with(Orchard::with_twins());
  const Pointer node = Root(orchard->checkpoint.usage_table).entries().pointer(0);
  zero(node.extent());
  zero({Sector{node.birth - kBirthIsTwin}, kSectorsPerBlock});
  EXPECT_FALSE(repair().has_losses());
  work_on_it();
  expect_all_twinned();
}

TEST_F(TwinnedVolume, ComesOfAnUpgradeThatIsInterruptedAtEveryStep) {
  start_with(Orchard::without_twins());
  unsigned interruptions = 0;
  for (bool done = false; !done;) {
    unsigned steps = 0;
    const int error = error_from([&] {
      add_twins(*drive, clock, [&](uint64_t, uint64_t) { return steps++ < interruptions; });
    });
    done = error == 0;
    ASSERT_TRUE(done || error == EINTR) << error;
    ++interruptions;
    EXPECT_EQ(lacks_twins(*drive, clock), !done);
  }
  EXPECT_GT(interruptions, 2U);
  expect_whole();
  expect_all_twinned();
}

TEST_F(TwinnedVolume, HasAMountFinishAnUpgrade) {
  start_with(Orchard::without_twins());
  EXPECT_EQ(error_from([&] { add_twins(*drive, clock, [](uint64_t, uint64_t) { return false; }); }),
            EINTR);
  work_on_it();
  expect_all_twinned();
}

TEST_F(TwinnedVolume, IsNotDeclaredWhileDamageHidesMetadata) {
  start_with(Orchard::without_twins());
  zero(Root(orchard->checkpoint.inode_table).entries().pointer(0).extent());
  EXPECT_EQ(error_from([&] { add_twins(*drive, clock, {}); }), EUCLEAN);
  repair();
  add_twins(*drive, clock, {});
  expect_all_twinned();
}

// Returns how many it made.
uint64_t fill_with_inodes(TestVolume& disk) {
  uint64_t files = 0;
  while (error_from([&] { disk.create(fmt::format("{:_<240}", files)); }) == 0) {
    ++files;
  }
  return files;
}

TEST(FullOfMetadata, RefusesAnUpgradeUntilThereIsRoom) {
  TestVolume disk({.device_bytes = kMinVolumeBytes, .format = {.seed = 1, .twins = false}});
  const uint64_t files = fill_with_inodes(disk);
  disk->close();
  EXPECT_EQ(error_from([&] { add_twins(disk.device(), disk.clock, {}); }), ENOSPC);
  disk.mount();
  ASSERT_FALSE(disk->shape().has_twins());
  for (uint64_t file = 0; disk->twins().room_lacking() > 0; ++file) {
    ASSERT_LT(file, files);
    disk->names().unlink(kRootInode, fmt::format("{:_<240}", file));
  }
  disk->close();
  add_twins(disk.device(), disk.clock, {});
  disk.mount();
  EXPECT_FALSE(disk->twins().has_singles());
  EXPECT_EQ(check_volume(disk.device(), disk.clock, kForChecking).text(), "");
}

TEST(FullOfMetadata, KeepsEveryTwinThroughScatteredChanges) {
  TestVolume disk({.device_bytes = kMinVolumeBytes});
  const uint64_t files = fill_with_inodes(disk);
  Random random(1);
  for (uint64_t change = 0; change < trials(4000); ++change) {
    disk->inodes().change(kRootInode + random.below(files), {.permissions = 0700});
    if (change % 10 == 0) {
      disk->checkpoint(CheckpointReason::kRequest);
    }
    disk.catch_up();
  }
  EXPECT_GT(disk.cost().cleaned_segments, trials(100) / 2);
  EXPECT_EQ(disk.parts().log.singles_written(), 0U);
  disk->close();
  EXPECT_EQ(check_volume(disk.device(), disk.clock, kForChecking).text(), "");
}

}  // namespace
}  // namespace tracklfs::test
