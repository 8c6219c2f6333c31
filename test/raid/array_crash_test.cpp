// The crash simulator on arrays. Members are lost after a cut, die while mounted, and are rebuilt.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "crash_simulator/simulator.hpp"
#include "maintenance/rebuild.hpp"
#include "raid/assembly.hpp"

namespace tracklfs::test {
namespace {

constexpr uint64_t kCrashMirroredBytes = byte_offset(kFixedAreaEnd) + 2 * kMiB;
constexpr uint64_t kCrashStripedBytes = 12 * kMiB;

Drive borrowed(BlockDevice* drive) {
  return {Drive(), drive};
}

class ArrayCrash : public testing::TestWithParam<size_t> {
 protected:
  static size_t members() { return GetParam(); }

  CrashRig rig() {
    CrashRig rig{.drives = {}, .volume_start = sector_at(kMiB)};
    const uint64_t bytes =
        kMiB + kCrashMirroredBytes + std::max(kCrashStripedBytes / (members() - 1), 4 * kMiB);
    for (size_t member = 0; member < members(); ++member) {
      rig.drives.push_back({.name = fmt::format("drive{}", member),
                            .size_bytes = round_up(bytes + 2 * kMiB / members(), kBlockBytes)});
    }
    rig.assemble = [this](std::span<BlockDevice* const> drives, Clock&, bool fresh) {
      std::vector<Drive> present(drives.size());
      std::ranges::transform(drives, present.begin(), borrowed);
      return fresh ? create(present) : assemble(present);
    };
    rig.interlude = std::bind_front(&ArrayCrash::interlude, this);
    return rig;
  }

  std::map<size_t, uint64_t> losses;  // of each member, right after a cut
  uint64_t whole_states = 0;
  uint64_t half_rebuilt_states = 0;
  uint64_t deaths = 0;
  uint64_t rebuilds = 0;

 private:
  std::shared_ptr<Array> create(const std::vector<Drive>& drives) {
    random_ = Random(1);
    std::vector<NewMember> joining;
    for (const Drive& drive : drives) {
      const uint64_t track_sectors = 66 + joining.size();
      TrackMap& tracks = joining.emplace_back(NewMember{drive}).tracks;
      tracks.append(TrackRun{{}, track_sectors, drive->info().whole().sectors / track_sectors});
    }
    return create_array(plan_array(joining, {.mirrored_bytes = kCrashMirroredBytes, .seed = 1}));
  }

  // An array that the cut has left whole often loses a member before it is mounted again.
  std::shared_ptr<Array> assemble(std::vector<Drive> drives) {
    std::shared_ptr<Array> array = assemble_array(drives, true);
    if (const std::optional<size_t> lacking = array->member_set().lacking()) {
      half_rebuilt_states += array->members()[*lacking].state == MemberState::kRebuilding ? 1 : 0;
      return array;
    }
    if (random_.chance(0.3)) {
      ++whole_states;
      return array;
    }
    const size_t lost = random_.below(drives.size());
    ++losses[lost];
    drives.erase(drives.begin() + static_cast<ptrdiff_t>(lost));
    return assemble_array(drives, true);
  }

  void interlude(Volume& volume, std::span<FallibleDrive* const> drives, Random& random,
                 const std::function<void()>& step) {
    Array& array = *as_array(volume.device());
    const std::optional<size_t> lacking = array.member_set().lacking();
    if (!lacking && random.chance(0.01)) {
      ++deaths;
      drives[random.below(drives.size())]->choose_fates(
          [](const IoRequest&) { return FallibleDrive::Fate::kFailed; });
      while (!array.degraded()) {
        step();
      }
    } else if (lacking && random.chance(0.1)) {
      drives[*lacking]->choose_fates({});
      const Drive half_built = array.member_set().writable(*lacking);
      const auto work_meanwhile = [&](uint64_t, uint64_t) {
        if (random.chance(0.1)) {
          step();
        }
        return !random.chance(0.005);
      };
      // What a cut tore held nothing live, but its row cannot be derived without it.
      size_t torn_sectors = 0;
      for (size_t member = 0; member < drives.size(); ++member) {
        torn_sectors += member == *lacking ? 0 : drives[member]->torn_sectors().size();
      }
      const RebuildResult result = rebuild_member(
          volume, half_built ? half_built : borrowed(drives[*lacking]), work_meanwhile);
      EXPECT_LE(result.lost_blocks, torn_sectors);
      rebuilds += result.complete ? 1 : 0;
    }
  }

  Random random_{1};
};

TEST_P(ArrayCrash, ACutLosesNothingWhateverBecomesOfOneMember) {
  static constexpr uint64_t kStates = 200;
  const CrashTally tally = simulate_many_crashes(rig(), kStates);
  fmt::print("{}\n{} left whole, {} half rebuilt; {} deaths, {} rebuilds\n", tally.text(),
             whole_states, half_rebuilt_states, deaths, rebuilds);
  if (tally.states >= kStates) {
    EXPECT_EQ(losses.size(), members());
    EXPECT_GT(std::min({whole_states, half_rebuilt_states, deaths, rebuilds}), 0U);
    EXPECT_GT(std::min({tally.count("commit"), tally.count("checkpoint"), tally.count("recovery")}),
              0U);
  }
}

TEST_P(ArrayCrash, SnapshotsSurviveTheLossAndRebuildingOfAMember) {
  static constexpr uint64_t kStates = 60;
  CrashRig with_snapshots = rig();
  with_snapshots.snapshots = true;
  const auto suffices = [&](const CrashTally& tally) {
    return tally.states < kStates || std::min(rebuilds, tally.count("with snapshots")) > 0;
  };
  EXPECT_TRUE(suffices(simulate_many_crashes(with_snapshots, kStates, suffices)));
}

INSTANTIATE_TEST_SUITE_P(Members, ArrayCrash, testing::Values(3, 5));

}  // namespace
}  // namespace tracklfs::test
