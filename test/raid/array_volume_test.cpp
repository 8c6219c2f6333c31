// The file system on an array. Dropping a Volume without closing it is a crash of the daemon.
#include <sys/stat.h>

#include <thread>

#include "check/scrub.hpp"
#include "lfs/mkfs.hpp"
#include "lfs/store/tree.hpp"
#include "maintenance/rebuild.hpp"
#include "raid/array_rig.hpp"
#include "raid/parity_scrub.hpp"
#include "support/machine.hpp"

namespace tracklfs::test {
namespace {

class ArrayVolume : public ArrayRig {
 protected:
  void format(size_t members) {
    volume.reset();
    files.clear();
    create(members);
    format_volume(*array, clock, {.seed = 1});
    mount(drives);
  }

  void mount(const TestDrives& named, bool read_only = false) {
    volume.reset();
    array = assembled(named, true);
    volume.emplace(*array, clock, VolumeOptions{.read_only = read_only, .seed = 1});
  }

  InodeNumber write_file(const std::string& name, const std::string& contents) {
    const std::optional<Stat> old = volume->names().lookup(kRootInode, name);
    const InodeNumber inode =
        (old ? *old : volume->names().create(kRootInode, name, {.mode = S_IFREG | 0644})).inode;
    volume->files().write(inode, 0, text_bytes(contents));
    volume->syncer().sync_file(inode);
    volume->inodes().forget(inode, 1);
    return inode;
  }

  // Synced files: some that travel in the journal, and one that goes to segments.
  void add_files() {
    for (const size_t size : {100, 9000, 700'000, 4096}) {
      const std::string name = fmt::format("file{}", files.size());
      files[name] = seeded_text(files.size(), size);
      write_file(name, files[name]);
    }
  }

  testing::AssertionResult has_files(Volume& opened) const {
    for (const auto& [name, contents] : files) {
      const std::optional<Stat> stat = opened.names().lookup(kRootInode, name);
      std::string found(stat ? stat->size : 0, '\0');
      if (stat) {
        opened.files().read(stat->inode, 0, std::as_writable_bytes(std::span(found)));
        opened.inodes().forget(stat->inode, 1);
      }
      if (found != contents) {
        return testing::AssertionFailure() << name << " is wrong";
      }
    }
    return testing::AssertionSuccess();
  }

  // Whether a crash now, and the loss of any member, would leave every file.
  testing::AssertionResult survives_any_loss() {
    for (size_t lost = 0; lost < drives.size(); ++lost) {
      const std::unique_ptr<Array> rest = assembled(all_but(copies_of(drives), lost), true);
      Volume recovered(*rest, clock, {});
      if (testing::AssertionResult result = has_files(recovered); !result) {
        return result << " without member " << lost;
      }
    }
    return testing::AssertionSuccess();
  }

  void overwrite_chunks_of(size_t member) {
    const Sector first = array->member_set().front({}) + array->map().start().value;
    for (const Extent stored : drives[member]->memory.stored_extents()) {
      const Sector start = std::max(stored.start, first);
      if (start < stored.end()) {
        const std::string noise = seeded_text(start.value, (stored.end() - start) * kSectorBytes);
        drives[member]->memory.poke(byte_offset(start), text_bytes(noise));
      }
    }
  }

  VirtualClock clock;
  std::optional<Volume> volume;
  std::map<std::string, std::string> files;
};

TEST_F(ArrayVolume, SyncedFilesSurviveACrashAndTheLossOfAnyMember) {
  for (const size_t members : {3, 4, 6}) {
    format(members);
    EXPECT_EQ(volume->superblock().incompatible_features, kFeatureArray);
    add_files();
    volume->checkpoint(CheckpointReason::kRequest);
    add_files();
    EXPECT_TRUE(survives_any_loss());
  }
}

TEST_F(ArrayVolume, EverySegmentIsAStripe) {
  format(5);
  Parts& parts = parts_for_testing(*volume);
  parts.store.transact([&](const Transaction& tx) {
    EXPECT_EQ(tx.totals().segments, array->map().stripe_count());
    for (uint64_t page = 0; page < parts.super.shape().usage_pages; ++page) {
      for (const SegmentEntry& segment : parts.usage.page(tx, page).segments()) {
        EXPECT_EQ(segment.extent(), array->track_at(segment.extent().start));
      }
    }
  });
}

TEST_F(ArrayVolume, WorkGoesOnWhenAMemberDies) {
  format(4);
  add_files();
  drives[3]->dead = true;
  add_files();
  EXPECT_TRUE(array->degraded());
  EXPECT_FALSE(volume->health().failed());
  drives[3]->dead = false;
  mount(drives);
  EXPECT_TRUE(array->degraded());
  EXPECT_TRUE(has_files(*volume));
}

TEST_F(ArrayVolume, ASecondDeathAcknowledgesNothingAndLosesNothingSynced) {
  format(4);
  drives[0]->dead = true;
  add_files();
  drives[1]->dead = true;
  EXPECT_THROW(write_file("late", "words"), Error);
  EXPECT_TRUE(volume->health().failed());
  drives[1]->dead = false;
  mount(all_but(drives, 0));
  EXPECT_TRUE(has_files(*volume));
}

TEST_F(ArrayVolume, AMemberThatRotsThroughoutIsHealedByReading) {
  for (size_t member = 0; member < 3; ++member) {
    format(3);
    add_files();
    volume->checkpoint(CheckpointReason::kRequest);
    add_files();
    for (const Extent stored : drives[member]->memory.stored_extents()) {
      for (Sector next = std::max(stored.start, array->member_set().front({})); next < stored.end();
           next += kSectorsPerBlock) {
        drives[member]->corrupt(next);
      }
    }
    mount(drives);
    EXPECT_TRUE(has_files(*volume));
    EXPECT_EQ(volume->health().damaged_blocks(), 0U);
    const uint64_t repaired = array->members()[member].repaired_blocks;
    EXPECT_GT(repaired, 20U);
    mount(drives);
    EXPECT_TRUE(has_files(*volume));
    EXPECT_EQ(array->member_set().repaired_blocks(), 0U);
    EXPECT_GT(array->members()[member].repaired_blocks, repaired / 2) << "the crash lost the count";
  }
}

TEST_F(ArrayVolume, AfterAScrubAnyMemberMayBeLostThoughDeadPiecesHadRotted) {
  for (size_t member = 0; member < 3; ++member) {
    format(3);
    for (uint64_t round = 0; round < 40; ++round) {
      const std::string name = round % 4 == 3 ? fmt::format("kept{}", round) : "replaced";
      files[name] = seeded_text(round, 20'000);
      write_file(name, files[name]);
      volume->checkpoint(CheckpointReason::kRequest);
    }
    write_file("deleted", seeded_text(1, 6 * kMiB));
    volume->checkpoint(CheckpointReason::kRequest);
    volume->names().unlink(kRootInode, "deleted");
    volume->checkpoint(CheckpointReason::kRequest);
    overwrite_chunks_of(member);
    ParityScrub parity(*array);
    EXPECT_EQ(scrub_volume(*volume, {}, parity.checker()).text(), "");
    parity.repair();
    EXPECT_EQ(check_volume(*assembled(copies_of(drives)), clock).text(), "");
    volume->close();
    for (size_t other = 0; other < 3; ++other) {
      EXPECT_EQ(array->members()[other].total() > 0, other == member) << other;
      const std::unique_ptr<Array> rest = assembled(all_but(copies_of(drives), other), true);
      EXPECT_EQ(check_volume(*rest, clock).text(), "") << "without member " << other;
    }
  }
}

TEST_F(ArrayVolume, ErrorCountsLastUntilTheyAreClearedOrTheMemberIsReplaced) {
  const auto rot_and_heal = [&](size_t member) {
    volume->checkpoint(CheckpointReason::kRequest);
    overwrite_chunks_of(member);
    ParityScrub parity(*array);
    scrub_volume(*volume, {}, parity.checker());
    parity.repair();
    volume->close();
    const ErrorCounts counts = array->members()[member];
    mount(drives);
    EXPECT_EQ(ErrorCounts(array->members()[member]), counts);
    ASSERT_EQ(failing_members_of(*array).size(), 1U);
    EXPECT_HOLDS(failing_members_of(*array)[0], drives[member]->info().name);
  };
  format(3);
  add_files();
  rot_and_heal(1);
  array->member_set().clear_counts();
  mount(drives);
  EXPECT_TRUE(failing_members_of(*array).empty());

  rot_and_heal(2);
  mount(all_but(drives, 2));
  drives[2] = blank("spare");
  rebuild_member(*volume, drives[2], {});
  mount(drives);
  EXPECT_EQ(array->members()[2].total(), 0U);
}

TEST_F(ArrayVolume, AFlushFailsIfAMemberThatIsNeededFailsToStoreTheCounts) {
  format(3);
  mount(all_but(drives, 0));
  array->member_set().note_read_error(1);
  drives[2]->before_write = [&](const IoRequest&) { drives[2]->dead = true; };
  EXPECT_THROW(array->flush(), Error);
  EXPECT_TRUE(drives[2]->dead);
}

TEST_F(ArrayVolume, EveryMemberCanBeReplacedInTurnWhileMounted) {
  format(4);
  for (size_t member = 0; member < drives.size(); ++member) {
    drives[member]->dead = true;
    add_files();
    drives[member] = blank(fmt::format("spare{}", member));
    uint64_t steps = 0;
    const auto work_meanwhile = [&](uint64_t, uint64_t) {
      if (++steps == 4 || steps == 8) {
        add_files();
      }
      return true;
    };
    const RebuildResult result = rebuild_member(*volume, drives[member], work_meanwhile);
    EXPECT_TRUE(result.complete);
    EXPECT_LT(result.written_bytes, kMemberBytes * 2 / 3);
    EXPECT_TRUE(survives_any_loss());
  }
}

TEST_F(ArrayVolume, ARebuildAfterACrashCopiesWhatOnlyTheJournalOrTheCheckpointPointsTo) {
  format(3);
  add_files();
  volume->checkpoint(CheckpointReason::kRequest);
  volume->names().unlink(kRootInode, "file2");
  files["file2"] = seeded_text(99, 800'000);
  write_file("file2", files["file2"]);
  add_files();
  mount(all_but(drives, 0), true);
  drives[0] = blank("spare");
  EXPECT_TRUE(rebuild_member(*volume, drives[0], {}).complete);
  EXPECT_TRUE(survives_any_loss());
}

TEST_F(ArrayVolume, ADamagedUsageTableMakesARebuildCopyAllThatItCovers) {
  format(3);
  add_files();
  volume->close();
  Parts& parts = parts_for_testing(*volume);
  const Pointer page = parts.store.transact(
      [&](const Transaction& tx) { return TreeReader(tx, tx.state().usage_table).find({0}); });
  const Sector place = place_of(page.sector()).second;
  const size_t member = place_of(page.sector()).first;
  drives[member]->corrupt(place);
  mount(all_but(drives, (member + 1) % 3), true);
  const Extent area = volume->shape().segment_area;
  EXPECT_TRUE(extents_in_use(*volume).at(0).contains(
      Extent{area.start, volume->superblock().page_sectors - area.start.value}));
}

TEST_F(ArrayVolume, ConcurrentSyncsSurviveAFailureAndARebuild) {
  format(3);
  add_files();
  std::vector<std::jthread> writers;
  for (const size_t size : {5000, 300'000}) {
    const std::string name = fmt::format("busy{}", size);
    files[name] = seeded_text(0, size);
    writers.emplace_back([this, name, size] {
      for (uint64_t seed = 25; seed-- > 0;) {
        write_file(name, seeded_text(seed, size));
      }
    });
  }
  drives[2]->dead = true;
  array->flush();
  drives[2] = blank("spare");
  EXPECT_TRUE(rebuild_member(*volume, drives[2], {}).complete);
  writers.clear();
  EXPECT_TRUE(survives_any_loss());
}

}  // namespace
}  // namespace tracklfs::test
