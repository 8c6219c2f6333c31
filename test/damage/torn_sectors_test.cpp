// A power cut can leave the sector under the head unreadable until it is written again.
#include "check/scrub.hpp"
#include "damage/damage_fixture.hpp"

namespace tracklfs::test {
namespace {

class TornSectors : public DamageFixture {
 protected:
  static Extent journal() { return Specimen::crashed().super.journal_region().extent; }
  static std::array<Sector, 3> harmless_places() {
    return {journal().end() - 3, kCheckpointSectors[0] + 1, kCheckpointSectors[1]};
  }

  void start_with_torn(Sector sector) {
    start_from(Specimen::crashed());
    bad_sectors = {sector};
  }
};

TEST_F(TornSectors, NeedNoCheckAndAWritableMountRewritesThem) {
  for (const Sector place : harmless_places()) {
    start_with_torn(place);
    EXPECT_FALSE(needs_check(*drive, clock));
    EXPECT_EQ(check().text(), "");
    EXPECT_TRUE(mentions(check().notes.at(0), "power cut"));
    EXPECT_EQ(harmed_paths(), Words{});
    EXPECT_EQ(bad_sectors.size(), 1U);

    Volume volume(*drive, clock, kForWriting);
    EXPECT_TRUE(bad_sectors.empty());
    EXPECT_EQ(harmed_paths(look_at(volume)), Words{});
    EXPECT_EQ(volume.health().damaged_blocks(), 0U);
  }
}

TEST_F(TornSectors, ARepairRewritesThem) {
  for (const Sector place : harmless_places()) {
    start_with_torn(place);
    EXPECT_EQ(repair().text(), "");
    EXPECT_TRUE(bad_sectors.empty());
    EXPECT_EQ(harmed_paths(), Words{});
  }
}

TEST_F(TornSectors, ASlotThatFailsUnderAWritableMountIsDamageToAScrub) {
  Volume volume(*drive, clock, kForWriting);
  bad_sectors = {kCheckpointSectors[1]};
  EXPECT_TRUE(mentions(scrub_volume(volume).text(), "checkpoint slot"));
  EXPECT_EQ(scrub_volume(volume).text(), "");
}

TEST_F(TornSectors, OneInTheLastCommitEndsTheJournalAndIsLogged) {
  start_with_torn(Specimen::crashed().commits.back().extent.start);
  const Volume volume(*drive, clock, kForWriting);
  EXPECT_EQ(volume.replayed().commits, specimen->commits.size() - 1);
  EXPECT_TRUE(mentions(logged, "unreadable sectors in the journal"));
  EXPECT_TRUE(bad_sectors.empty());
}

TEST_F(TornSectors, AnErrorThatPassesCostsNoCommit) {
  start_from(Specimen::crashed());
  const Sector last = specimen->commits.back().extent.start;
  unsigned reads_of_it_alone = 0;
  drive->choose_fates([&](const IoRequest& request) {
    const bool fails =
        request.kind == IoRequest::Kind::kRead && request.extent().contains(last) &&
        (request.data.size() > specimen->super.write_unit_bytes || ++reads_of_it_alone <= 6);
    return fails ? FallibleDrive::Fate::kFailed : FallibleDrive::Fate::kDone;
  });
  const Volume volume(*drive, clock, kForWriting);
  EXPECT_EQ(volume.replayed().commits, specimen->commits.size());
  EXPECT_GT(reads_of_it_alone, 6U);
}

TEST_F(TornSectors, OneThatStrandsLaterCommitsWaitsForARepair) {
  start_with_torn(Specimen::crashed().commits.front().extent.start);
  EXPECT_EQ(error_from([&] { const Volume volume(*drive, clock, kForWriting); }), EUCLEAN);
  EXPECT_TRUE(repair().has_losses());
  EXPECT_TRUE(bad_sectors.empty());
}

TEST_F(TornSectors, MoreThanOneCommitCouldLeaveWaitForARepair) {
  start_from(Specimen::crashed());
  const Extent dead{specimen->commits.front().extent.start, journal().sectors / 2};
  drive->choose_fates([&](const IoRequest& request) {
    EXPECT_NE(request.kind, IoRequest::Kind::kWrite);
    return request.extent().overlaps(dead) ? FallibleDrive::Fate::kFailed
                                           : FallibleDrive::Fate::kDone;
  });
  EXPECT_EQ(error_from([&] { const Volume volume(*drive, clock, kForWriting); }), EUCLEAN);
  EXPECT_TRUE(needs_check(*drive, clock));
}

}  // namespace
}  // namespace tracklfs::test
