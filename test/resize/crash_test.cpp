// Volumes that grow tenfold and shrink back while they work, with the power cut throughout.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "crash_simulator/simulator.hpp"
#include "maintenance/rebuild.hpp"
#include "raid/assembly.hpp"
#include "sim/sim_device.hpp"

namespace tracklfs::test {
namespace {

CrashRig resizing_rig(uint64_t least_bytes = kMinVolumeBytes) {
  CrashRig rig{.format = {.segment_bytes = 64 * kKiB, .journal_bytes = 2 * kMiB},
               .least_bytes = least_bytes};
  rig.drives[0].size_bytes = 10 * least_bytes;
  return rig;
}

void expect_cuts_during(const CrashRig& rig, std::vector<std::string_view> events) {
  static constexpr uint64_t kStates = 200;
  events.insert(events.end(), {"growing", "shrinking", "superblock", "grown", "shrunk"});
  const CrashTally tally = simulate_many_crashes(rig, kStates, [&](const CrashTally& so_far) {
    return std::ranges::all_of(events, [&](auto event) { return so_far.count(event) > 0; });
  });
  fmt::print("{}\n", tally.text());
  for (const std::string_view event : events) {
    EXPECT_TRUE(tally.states < kStates || tally.count(event) > 0) << event;
  }
}

TEST(ResizeCrash, LosesNothingAndLeavesNothingBeyondTheEnd) {
  expect_cuts_during(resizing_rig(), {"cleaning"});
}

TEST(ResizeCrash, KeepsSnapshotsWithAJournalDevice) {
  CrashRig rig = resizing_rig();
  rig.snapshots = true;
  rig.journal_drive = DeviceInfo{.name = "journal", .size_bytes = 5 * kMiB};
  expect_cuts_during(rig, {"with forwards"});
}

TEST(ResizeCrash, FindsCommitsWhereverTheSatellitesAre) {
  const DriveModel model = load_model("atlas10k+scaled");
  CrashRig rig = resizing_rig(20 * kMiB);
  rig.format.satellites = true;
  rig.assemble = [&](std::span<BlockDevice* const> drives, Clock& clock, bool) {
    return std::make_shared<SimDevice>(model, *drives[0], clock);
  };
  expect_cuts_during(rig, {"commit in a satellite"});
}

TEST(ResizeCrash, LeavesEachMemberOfAMirrorWhole) {
  CrashRig rig = resizing_rig(21 * kMiB);
  rig.drives.push_back(rig.drives[0]);
  rig.format = {};
  rig.volume_start = sector_at(4 * kMiB);
  rig.uneven_cuts = true;
  Random random(1);
  rig.assemble = [&](std::span<BlockDevice* const> drives, Clock&, bool fresh) {
    const std::vector<Drive> lent{Drive(Drive(), drives[0]), Drive(Drive(), drives[1])};
    if (fresh) {
      random = Random(1);
      return create_array(plan_array({{lent[0]}, {lent[1]}},
                                     {.mirrored_bytes = byte_offset(kFixedAreaEnd) + 2 * kMiB,
                                      .seed = 1,
                                      .level = Level::kMirror}));
    }
    std::unique_ptr<Array> both = assemble_array(lent, false);
    return !both->degraded() && random.chance(0.4) ? assemble_array({lent[random.below(2)]}, true)
                                                   : std::move(both);
  };
  rig.interlude = [](Volume& volume, std::span<FallibleDrive* const> drives, Random&, const auto&) {
    Array& array = *as_array(volume.device());
    if (const std::optional<size_t> member = array.member_set().lacking()) {
      rebuild_member(volume, Drive(Drive(), drives[*member]), {});
    }
  };
  expect_cuts_during(rig, {});
}

}  // namespace
}  // namespace tracklfs::test
