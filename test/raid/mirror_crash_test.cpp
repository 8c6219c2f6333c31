// The crash simulator on mirrors. Members lose power at different times, stay away, and catch up.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "crash_simulator/simulator.hpp"
#include "maintenance/catch_up.hpp"
#include "maintenance/rebuild.hpp"
#include "raid/assembly.hpp"

namespace tracklfs::test {
namespace {

class MirrorCrash : public testing::TestWithParam<size_t> {
 protected:
  CrashRig rig() {
    CrashRig rig{.drives = {}, .volume_start = sector_at(4 * kMiB), .uneven_cuts = true};
    for (size_t member = 0; member < GetParam(); ++member) {
      rig.drives.push_back({.name = fmt::format("drive{}", member), .size_bytes = 21 * kMiB});
    }
    rig.assemble = [this](std::span<BlockDevice* const> drives, Clock&, bool fresh) {
      std::vector<Drive> present(drives.size());
      std::ranges::transform(drives, present.begin(), lent);
      return fresh ? create(present) : assemble(present);
    };
    rig.interlude = std::bind_front(&MirrorCrash::interlude, this);
    return rig;
  }

  CrashTally events;

 private:
  static Drive lent(BlockDevice* drive) { return {Drive(), drive}; }

  std::shared_ptr<Array> create(const std::vector<Drive>& drives) {
    random_ = Random(1);
    std::vector<NewMember> joining;
    for (const Drive& drive : drives) {
      const uint64_t track_sectors = 130 + joining.size();
      TrackMap& tracks = joining.emplace_back(NewMember{drive}).tracks;
      tracks.append(TrackRun{{}, track_sectors, drive->info().whole().sectors / track_sectors});
    }
    return create_array(
        plan_array(joining, {.mirrored_bytes = byte_offset(kFixedAreaEnd) + 2 * kMiB,
                             .seed = 1,
                             .level = Level::kMirror}));
  }

  // Any one member that the labels call active must do by itself.
  std::shared_ptr<Array> assemble(const std::vector<Drive>& drives) {
    std::shared_ptr<Array> array = assemble_array(drives, false);
    const std::vector<MemberStatus> members = array->members();
    if (std::ranges::count(members, MemberState::kRebuilding, &MemberStatus::state) > 0) {
      events.note("cut while catching up");
    } else if (!array->degraded() && random_.chance(0.5)) {
      events.note("one member alone");
      return assemble_array({drives[random_.below(drives.size())]}, true);
    } else if (random_.chance(0.3) && next_to_catch_up(*array)) {
      events.note("taken back at the mount");
    }
    return array;
  }

  void interlude(Volume& volume, std::span<FallibleDrive* const> drives, Random& random,
                 const std::function<void()>& step) {
    Array& array = *as_array(volume.device());
    const size_t victim = random.below(drives.size());
    if (array.member_set().writable(victim) && array.member_set().can_spare(victim) &&
        random.chance(0.02)) {
      events.note("early cut");
      drives[victim]->choose_fates([](const IoRequest&) { return FallibleDrive::Fate::kFailed; });
      while (array.member_set().writable(victim)) {
        step();
      }
    } else if (array.degraded() && random.chance(0.1)) {
      catch_up(volume, drives, random, step);
    }
  }

  void catch_up(Volume& volume, std::span<FallibleDrive* const> drives, Random& random,
                const std::function<void()>& step) {
    Array& array = *as_array(volume.device());
    const size_t member = array.member_set().lacking().value();
    drives[member]->choose_fates({});
    if (!array.member_set().writable(member)) {
      ASSERT_TRUE(take_back(array, lent(drives[member])));
    }
    EXPECT_GT(array.member_set().label().changed_since, 0U);
    const auto work_meanwhile = [&](uint64_t, uint64_t) {
      if (random.chance(0.1)) {
        step();
      }
      return !random.chance(0.01);
    };
    if (rebuild_member(volume, array.member_set().writable(member), work_meanwhile).complete) {
      events.note("caught up");
    }
  }

  Random random_{1};
};

TEST_P(MirrorCrash, CutsThatAreNotSimultaneousLoseNothingOnAnyMember) {
  static constexpr uint64_t kStates = 200;
  const CrashTally tally = simulate_many_crashes(rig(), kStates);
  events.states = tally.states;
  fmt::print("{}\n{}\n", tally.text(), events.text());
  if (tally.states >= kStates) {
    for (const char* event : {"cut while catching up", "one member alone",
                              "taken back at the mount", "early cut", "caught up"}) {
      EXPECT_GT(events.count(event), 0U) << event;
    }
    EXPECT_GT(std::min({tally.count("commit"), tally.count("checkpoint"), tally.count("recovery")}),
              0U);
  }
}

INSTANTIATE_TEST_SUITE_P(Members, MirrorCrash, testing::Values(2, 3));

}  // namespace
}  // namespace tracklfs::test
