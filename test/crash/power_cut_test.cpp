#include <gtest/gtest.h>

#include "crash_simulator/simulator.hpp"
#include "device/memory_device.hpp"
#include "sim/layout.hpp"
#include "sim/sim_device.hpp"

namespace tracklfs::test {
namespace {

CrashTally survive(const CrashRig& rig, uint64_t states,
                   std::initializer_list<std::string_view> phases) {
  CrashTally tally = simulate_many_crashes(rig, states);
  fmt::print("{}\n", tally.text());
  if (tally.states >= states) {
    for (const std::string_view phase : phases) {
      EXPECT_GT(tally.count(phase), 0U) << "never reached: " << phase;
    }
  }
  return tally;
}

TEST(PowerCut, LosesNothingOnAPlainDisk) {
  survive({}, 800,
          {"commit", "checkpoint", "cleaning", "recovery", "repair", "process death", "fsync",
           "replace", "between operations", "commit during a checkpoint", "torn commit",
           "torn checkpoint slot", "torn segment", "punch in an unsynced block",
           "truncate in an unsynced block", "fallocate in an unsynced block", "refused write",
           "short write", "refused operation"});
}

TEST(PowerCut, LosesNothingWhereTornSectorsTakeTheirNeighboursAndSegmentsAreCutAnew) {
  CrashRig rig;
  rig.drives[0].physical_sector_bytes = kBlockBytes;
  rig.drives[0].write_granule_bytes = kBlockBytes;
  rig.later_tracks.append(TrackRun{Sector{0}, 136, rig.drives[0].whole().sectors / 136});
  survive(rig, 600,
          {"commit", "checkpoint", "cleaning", "recovery", "commit during a checkpoint",
           "torn commit", "torn checkpoint slot"});
}

TEST(PowerCut, LosesNothingWithTheSkippingJournalOnARotatingDisk) {
  const DriveModel model = load_model("atlas10k");
  CrashRig rig;
  rig.drives[0].size_bytes = 20 * kMiB;
  rig.assemble = [&](std::span<BlockDevice* const> drives, Clock& clock, bool) {
    return std::make_shared<SimDevice>(model, *drives[0], clock);
  };
  MemoryDevice blank(rig.drives[0]);
  VirtualClock clock;
  SimDevice drive(model, blank, clock);
  for (Sector next; next < drive.info().whole().end(); next = drive.track_at(next)->end()) {
    rig.format.tracks.append(*drive.track_at(next));
  }
  ASSERT_TRUE(format_volume(drive, clock, rig.format).calibration.skipping_pays);
  survive(rig, 200,
          {"commit", "checkpoint", "cleaning", "recovery", "commit during a checkpoint",
           "torn commit"});
}

TEST(PowerCut, LeavesEachSnapshotWholeOrAbsent) {
  survive({.snapshots = true}, 500,
          {"create snapshot", "commit during a snapshot", "delete snapshot", "roll back", "receive",
           "received", "receive that fails", "superblock", "cleaning shared blocks", "recovery",
           "repair", "with forwards", "with a list to drain", "refused write",
           "snapshot deleted from a full volume"});
}

TEST(PowerCut, LeavesSnapshotsWholeOnADriveThatFailsAndIsCutAnew) {
  CrashRig rig{.failing_drive = true, .snapshots = true};
  rig.later_tracks.append(TrackRun{Sector{0}, 136, rig.drives[0].whole().sectors / 136});
  survive(rig, 100, {"failure", "with forwards"});
}

TEST(PowerCut, LosesNothingAfterAWriteOrFlushHasFailed) {
  survive({.failing_drive = true}, 200, {"failure"});
}

TEST(PowerCut, LosesNothingToReadErrorsThatPass) {
  survive({.passing_read_errors = true}, 200,
          {"read error reported", "read error absorbed", "mount despite read errors",
           "mount refused for read errors", "cleaning"});
}

}  // namespace
}  // namespace tracklfs::test
