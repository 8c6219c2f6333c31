// Space that a read error keeps from being freed comes back once the error has passed.
#include "check/scrub.hpp"
#include "cleaner/cleaner.hpp"
#include "damage/damage_fixture.hpp"

namespace tracklfs::test {
namespace {

class StuckSpace : public DamageFixture {
 protected:
  StuckSpace() {
    drive = std::make_unique<FallibleDrive>(MemoryDevice(kMinVolumeBytes));
    format_volume(*drive, clock, {.seed = 1});
    drive->choose_fates([this](const IoRequest& request) {
      const bool fails =
          request.kind == IoRequest::Kind::kRead && request.extent().overlaps(failing);
      return fails ? FallibleDrive::Fate::kFailed : FallibleDrive::Fate::kDone;
    });
    mount();
  }

  void mount() {
    housekeeper.reset();
    volume.emplace(*drive, clock, kForWriting);
    housekeeper.emplace(*volume, CleanerOptions{.policy = "greedy", .heads = 1});
  }
  void remount() {
    volume->close();
    mount();
  }

  Stat write_file(const std::string& name, uint64_t blocks) {
    const Stat file = volume->names().create(kRootInode, name, {S_IFREG | 0644});
    volume->inodes().forget(file.inode, 1);
    const std::string text(blocks * kBlockBytes, 'x');
    EXPECT_EQ(volume->files().write(file.inode, 0, text_bytes(text)), text.size());
    return file;
  }

  Sector place_of(const Stat& file, uint64_t index, unsigned level = 0) {
    const Owner owner{TreeKind::kContents, file.inode, file.incarnation, level, {index}};
    return volume->relocator().find(owner).value().location.start();
  }

  // Leaves half of the volume in segments that hold little, and that the cleaner has given up on.
  void get_stuck() {
    const uint64_t blocks = volume->space().available_blocks * 9 / 10;
    const Stat file = write_file("thinned", blocks);
    volume->checkpoint(CheckpointReason::kRequest);
    const Extent range{place_of(file, 0), place_of(file, blocks * 3 / 4) - place_of(file, 0)};
    for (uint64_t index = 0; index < blocks; index += 8) {
      volume->files().punch_hole(file.inode, (index + 1) * kBlockBytes, 7 * kBlockBytes);
    }
    remount();
    failing = range;
    housekeeper->cleaner().clean(0.5);
    failing = {};
    ASSERT_GT(stuck_segments(), 10U);
    EXPECT_GT(volume->health().damaged_blocks(), 0U);
    EXPECT_TRUE(mentions(logged, "cannot be cleaned"));
  }

  uint64_t stuck_segments() {
    Parts& parts = parts_for_testing(*volume);
    uint64_t stuck = 0;
    for (uint64_t page = 0; page < parts.super.shape().usage_pages; ++page) {
      stuck += parts.store.transact([&](const Transaction& tx) {
        return std::ranges::count_if(parts.usage.page(tx, page).segments(),
                                     &SegmentEntry::is_stuck);
      });
    }
    return stuck;
  }

  uint64_t live_blocks() {
    volume->checkpoint(CheckpointReason::kRequest);

    return volume->totals().live_sectors / kSectorsPerBlock;
  }

  Extent failing;
  std::optional<Volume> volume;
  std::optional<Housekeeper> housekeeper;
};

TEST_F(StuckSpace, AllThatDfOffersCanBeWrittenAtOnce) {
  get_stuck();
  write_file("rest", volume->space().available_blocks);
  volume->close();
  EXPECT_EQ(check().text(), "");
}

TEST_F(StuckSpace, TheCleanerTriesAgainAfterAnHour) {
  get_stuck();
  housekeeper->cleaner().reclaim_space(0);
  EXPECT_GT(stuck_segments(), 0U);
  clock.sleep_for(std::chrono::hours(1));
  housekeeper->cleaner().reclaim_space(0);
  EXPECT_EQ(stuck_segments(), 0U);
}

TEST_F(StuckSpace, TheCleanerTriesAgainAfterAMount) {
  get_stuck();
  remount();
  housekeeper->cleaner().reclaim_space(0);
  EXPECT_EQ(stuck_segments(), 0U);
}

TEST_F(StuckSpace, AScrubFreesIt) {
  get_stuck();
  EXPECT_EQ(scrub_volume(*volume).text(), "");
  EXPECT_EQ(stuck_segments(), 0U);
  EXPECT_EQ(volume->health().damaged_blocks(), 0U);
}

TEST_F(StuckSpace, ARepairFreesItEvenIfNoDamageWasCounted) {
  get_stuck();
  volume->health().forget_damage();
  volume->close();
  EXPECT_EQ(repair().text(), "");
  mount();
  EXPECT_EQ(stuck_segments(), 0U);
}

TEST_F(StuckSpace, ADeletedFileWhoseIndexCouldNotBeReadIsFreedLater) {
  for (const bool remounts : {false, true}) {
    const uint64_t before = live_blocks();
    const Stat file = write_file("doomed", 4 * blocks_under(1));
    remount();
    failing = {place_of(file, 2 * blocks_under(1), 1), 1};
    parts_for_testing(*volume).reader.forget(failing);
    volume->names().unlink(kRootInode, "doomed");
    housekeeper->rest();
    EXPECT_EQ((live_blocks() - before) / blocks_under(1), 1U);
    EXPECT_GT(volume->health().damaged_blocks(), 0U);

    if (remounts) {
      volume->close();
      failing = {};
      EXPECT_EQ(check().text(), "");
      mount();
    } else {
      failing = {};
      scrub_volume(*volume);
    }
    housekeeper->rest();
    EXPECT_LT(live_blocks(), before + 8);
  }
}

}  // namespace
}  // namespace tracklfs::test
