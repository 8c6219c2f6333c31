// The crash simulator while members are replaced, and while a drive becomes a mirror.
#include <algorithm>

#include "check/check.hpp"
#include "crash_simulator/simulator.hpp"
#include "maintenance/attach.hpp"
#include "maintenance/rebuild.hpp"
#include "raid/array_rig.hpp"
#include "raid/growth.hpp"

namespace tracklfs::test {
namespace {

class NewMemberCrash : public testing::Test {
 protected:
  static constexpr uint64_t kStates = 150;

  static CrashRig rig_of(size_t drives, uint64_t bytes) {
    CrashRig rig{.drives = {}};
    for (size_t index = 0; index < drives; ++index) {
      rig.drives.push_back({.name = fmt::format("drive{}", index), .size_bytes = bytes});
    }
    return rig;
  }

  template <typename Device>
  static std::vector<Drive> borrow(std::span<Device* const> drives) {
    std::vector<Drive> borrowed;
    for (Device* drive : drives) {
      borrowed.emplace_back(Drive(), drive);
    }
    return borrowed;
  }

  // One that is not in the array.
  static Drive spare_among(const std::vector<Drive>& drives, const Array& array) {
    const std::vector<MemberStatus> members = array.members();
    return *std::ranges::find_if(drives, [&](const Drive& drive) {
      return std::ranges::none_of(
          members, [&](const MemberStatus& member) { return member.name == drive->info().name; });
    });
  }

  // Where the array is whole, it often loses any one drive before it is mounted again.
  std::shared_ptr<Array> assemble_after_cut(std::vector<Drive> drives, double chance_of_loss) {
    std::shared_ptr<Array> array = assemble_array(drives, true);
    const bool replacing = array->member_set().successor().drive != nullptr;
    const std::optional<size_t> lacking = array->member_set().lacking();
    seen["half copied"] += lacking && array->member_set().writable(*lacking) ? 1 : 0;
    if (lacking || !chooser.chance(chance_of_loss)) {
      return array;
    }
    ++seen[replacing ? "loss during a replacement" : "loss"];
    drives.erase(drives.begin() + static_cast<ptrdiff_t>(chooser.below(drives.size())));
    return assemble_array(drives, true);
  }

  static Progress working_meanwhile(Random& random, const std::function<void()>& step) {
    return [&random, step](uint64_t, uint64_t) {
      if (random.chance(0.1)) {
        step();
      }
      return !random.chance(0.005);
    };
  }

  // Whether the array lacked a member.
  bool rebuild_if_lacking(Volume& volume, const std::vector<Drive>& drives, const Progress& work) {
    Array& array = *as_array(volume.device());
    const std::optional<size_t> lacking = array.member_set().lacking();
    if (lacking) {
      const Drive half_built = array.member_set().writable(*lacking);
      const Drive drive = half_built ? half_built : spare_among(drives, array);
      seen["rebuilt"] += rebuild_member(volume, drive, work).complete ? 1 : 0;
    }
    return lacking.has_value();
  }

  void survive(const CrashRig& rig, std::initializer_list<std::string> events) {
    const CrashTally tally = simulate_many_crashes(rig, kStates, [&](const CrashTally& so_far) {
      return so_far.states < kStates ||
             std::ranges::all_of(events, [&](const std::string& event) { return seen[event] > 0; });
    });
    fmt::print("{}\n", tally.text());
    for (const std::string& event : events) {
      fmt::print("{}: {}\n", event, seen[event]);
      EXPECT_TRUE(tally.states < kStates || seen[event] > 0) << "never reached: " << event;
    }
  }

  void survive_replacing(Level level, size_t members, uint64_t bytes, bool snapshots = false) {
    const auto tracks_of = [bytes](uint64_t track_sectors) {
      TrackMap tracks;
      tracks.append(TrackRun{{}, track_sectors, bytes / kSectorBytes / track_sectors});
      return tracks;
    };
    CrashRig rig = rig_of(members + 1, bytes);
    rig.volume_start = sector_at(4 * kMiB);
    rig.snapshots = snapshots;
    rig.assemble = [&](std::span<BlockDevice* const> drives, Clock&, bool fresh) {
      if (!fresh) {
        return assemble_after_cut(borrow(drives), 0.5);
      }
      chooser = Random(1);
      std::vector<NewMember> joining;
      for (const Drive& drive : borrow(drives.first(members))) {
        joining.push_back({drive, tracks_of(level == Level::kMirror ? 140 : 68)});
      }
      return std::shared_ptr<Array>(create_array(plan_array(
          joining,
          {.mirrored_bytes = byte_offset(kFixedAreaEnd) + 2 * kMiB, .seed = 1, .level = level})));
    };
    rig.interlude = [&](Volume& volume, std::span<FallibleDrive* const> drives, Random& random,
                        const std::function<void()>& step) {
      const Progress work = working_meanwhile(random, step);
      if (!random.chance(0.2) || rebuild_if_lacking(volume, borrow(drives), work)) {
        return;
      }
      Array& array = *as_array(volume.device());
      if (!array.member_set().successor().drive) {
        begin_replacement(array, random.below(members), spare_among(borrow(drives), array),
                          [&] { return tracks_of(random.between(130, 300)); });
      }
      seen["replaced"] += replace_member(volume, work).complete ? 1 : 0;
    };
    survive(rig, {"replaced", "loss during a replacement"});
  }

  std::map<std::string, uint64_t> seen;
  Random chooser{1};
};

TEST_F(NewMemberCrash, AMirrorStaysRedundantThroughoutAReplacement) {
  survive_replacing(Level::kMirror, 2, 22 * kMiB);
}

TEST_F(NewMemberCrash, SnapshotsStayRedundantThroughoutAReplacement) {
  survive_replacing(Level::kMirror, 2, 22 * kMiB, true);
}

TEST_F(NewMemberCrash, Raid5StaysRedundantThroughoutAReplacement) {
  survive_replacing(Level::kRaid5, 3, 15 * kMiB);
}

TEST_F(NewMemberCrash, ACutLosesNothingWhileADriveGainsCopies) {
  CrashRig rig = rig_of(3, kMinVolumeBytes);
  rig.format.sector_bytes = kSectorBytes;
  rig.assemble = [&](std::span<BlockDevice* const> drives, Clock& clock,
                     bool fresh) -> std::shared_ptr<BlockDevice> {
    chooser = fresh ? Random(1) : chooser;
    if (std::ranges::none_of(drives, [](BlockDevice* drive) { return has_label(*drive); })) {
      if (fresh || chooser.chance(0.5)) {
        return borrow(drives).front();
      }
      make_mirror_of(*drives.front(), clock);
      finish_making_mirror(*assemble_array({borrow(drives).front()}, true));
      ++seen["mirror made"];
    }
    if (const auto array = assemble_array(borrow(drives), true);
        array->members().size() == 2 && !array->degraded() && chooser.chance(0.3)) {
      add_place(*array);
      ++seen["third place"];
    }
    return assemble_after_cut(borrow(drives), 0.5);
  };
  rig.interlude = [&](Volume& volume, std::span<FallibleDrive* const> drives, Random& random,
                      const std::function<void()>& step) {
    if (as_array(volume.device()) != nullptr && random.chance(0.2)) {
      rebuild_if_lacking(volume, borrow(drives), working_meanwhile(random, step));
    }
  };
  survive(rig, {"mirror made", "half copied", "rebuilt", "third place", "loss"});
}

TEST_F(NewMemberCrash, ACutAtAnyWriteOfTheChangeLeavesADriveOrAMirrorThatIsWhole) {
  VirtualClock clock;
  const auto drive = std::make_shared<FallibleDrive>(MemoryDevice(32 * kMiB));
  format_volume(*drive, clock, {.seed = 1});
  {
    Volume volume(*drive, clock, {});
    volume.names().create(kRootInode, "synced", {.mode = S_IFREG | 0644});
    volume.syncer().sync_file(kRootInode);
  }
  std::vector<Drive> states;
  drive->observe_writes([&](const IoRequest&) {
    states.push_back(drive->after_power_cut(chooser, false));
    states.push_back(drive->after_power_cut(chooser, true));
  });
  make_mirror_of(*drive, clock);
  finish_making_mirror(*assemble_array({drive}, true));

  for (const Drive& state : states) {
    const bool is_mirror = has_label(*state);
    ++seen[is_mirror ? "mirror" : "drive"];
    {
      const Drive device = is_mirror ? assemble_array({state}, true) : state;
      ASSERT_TRUE(Volume(*device, clock, {}).names().lookup(kRootInode, "synced"));
    }
    if (!is_mirror) {
      make_mirror_of(*state, clock);
    }
    const std::unique_ptr<Array> mirror = assemble_array({state}, true);
    finish_making_mirror(*mirror);
    const CheckReport report = check_volume(*mirror, clock, {.cache_bytes = 2 * kMiB});
    ASSERT_TRUE(report.clean()) << report.text();
  }
  EXPECT_GT(std::min(seen["mirror"], seen["drive"]), 4U);
}

}  // namespace
}  // namespace tracklfs::test
