// Damage to commits that lie in satellites, and to their map.
#include "base/file_descriptor.hpp"
#include "damage/damage_fixture.hpp"
#include "support/mount_fixture.hpp"

namespace tracklfs::test {
namespace {

class DamagedSatellite : public DamageFixture {
 protected:
  DamagedSatellite() { start_from(Specimen::crashed_in_satellites()); }

  std::vector<Extent> satellites() const { return specimen->super.journal_region().satellites; }

  Sector first_commit_in(Extent satellite) const {
    const auto found = std::ranges::find_if(specimen->commits, [&](const RecoveredCommit& commit) {
      return satellite.contains(commit.extent);
    });
    invariant(found != specimen->commits.end(), "the specimen has a commit in each satellite");
    return found->extent.start;
  }
};

TEST_F(DamagedSatellite, ACommitThatStrandsLaterOnesWaitsForARepair) {
  EXPECT_EQ(check().journal_commits, specimen->commits.size());
  flip_bit(first_commit_in(satellites().front()));
  EXPECT_TRUE(needs_check(*drive, clock));
  EXPECT_EQ(error_from([&] { const Volume volume(*drive, clock, kForWriting); }), EUCLEAN);
  EXPECT_TRUE(repair().has_losses());
}

TEST_F(DamagedSatellite, AnUnreadableSectorBesideTheCommitsIsRewritten) {
  for (const bool by_repair : {false, true}) {
    start_from(*specimen);
    const auto is_taken = [&](Sector sector) {
      return std::ranges::any_of(specimen->commits, [&](const RecoveredCommit& commit) {
        return commit.extent.contains(sector);
      });
    };
    Sector sector = satellites().back().start;
    while (is_taken(sector)) {
      ++sector;
    }
    bad_sectors = {sector};
    EXPECT_TRUE(mentions(check().notes.at(0), "power cut"));
    if (by_repair) {
      EXPECT_EQ(repair().text(), "");
    } else {
      const Volume volume(*drive, clock, kForWriting);
    }
    EXPECT_TRUE(bad_sectors.empty());
    EXPECT_EQ(harmed_paths(), Words{});
  }
}

TEST_F(DamagedSatellite, TheMapIsNotNeededToFindCommits) {
  bad_sectors = {satellites().front().start};
  EXPECT_EQ(check().text(), "");
  EXPECT_EQ(harmed_paths(), Words{});
}

TEST_F(DamagedSatellite, ARebuiltUsageTableKeepsOffThem) {
  flip_bit(specimen->block(TreeKind::kUsageTable));
  EXPECT_FALSE(repair().has_losses());
  EXPECT_EQ(harmed_paths(), Words{});
  Volume volume(*drive, clock, kForReading);
  for (uint64_t page = 0; page < volume.segments().pages(); ++page) {
    for (const SegmentStatus& segment : volume.segments().page(page)) {
      for (const Extent satellite : satellites()) {
        EXPECT_FALSE(segment.entry.extent().overlaps(satellite));
      }
    }
  }
}

using SatelliteCommands = MountFixture;

TEST_F(SatelliteCommands, ShowCheckAndReplayTheirCommitsOnAnyDevice) {
  REQUIRE(installed({"jq"}));
  const MemoryDevice& contents = Specimen::crashed_in_satellites().image;
  std::string bytes(contents.info().size_bytes, '\0');
  contents.peek(0, std::as_writable_bytes(std::span(bytes)));
  write_whole_file(image, bytes);
  EXPECT_TRUE(succeeds(shell(R"(
      lfsctl dump $IMAGE journal | grep Satellites:
      lfsctl stat $IMAGE --json | jq -e '.satellites == 2'
      lfsctl dump $IMAGE journal --json | jq -e '.commits as $commits | .satellites | length == 2
          and all(. as $s | $commits | any(.offset >= $s.offset and .offset < $s.offset + $s.length))')")));
  EXPECT_TRUE(fsck_is_clean());
  mount();
  EXPECT_TRUE(succeeds(shell("cmp recent/carried 'recent/other name'")));
}

}  // namespace
}  // namespace tracklfs::test
