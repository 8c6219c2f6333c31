// Power cuts on a volume whose journal has a drive of its own, and while it gains or drops one.
#include "lfs/journal_device.hpp"

#include <gtest/gtest.h>

#include "check/repair.hpp"
#include "crash_simulator/simulator.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/volume.hpp"
#include "raid/assembly.hpp"
#include "sim/sim_device.hpp"

namespace tracklfs::test {
namespace {

const DeviceInfo kJournalDrive{.name = "journal", .size_bytes = 5 * kMiB};

void expect_survival(const CrashRig& rig, uint64_t states,
                     std::initializer_list<std::string_view> phases) {
  const CrashTally tally = simulate_many_crashes(rig, states, [&](const CrashTally& so_far) {
    return so_far.states < states ||
           std::ranges::all_of(
               phases, [&](std::string_view phase) { return so_far.count(phase) > 0; });
  });
  fmt::print("{}\n", tally.text());
  for (const std::string_view phase : phases) {
    EXPECT_TRUE(tally.states < states || tally.count(phase) > 0) << "never reached: " << phase;
  }
}

// One drive, a mirror of two, or RAID-5 of three.
std::vector<DeviceInfo> data_drives(size_t count) {
  std::vector<DeviceInfo> drives;
  for (size_t index = 0; index < count; ++index) {
    drives.push_back(
        {.name = fmt::format("drive{}", index), .size_bytes = (count == 2 ? 24 : 20) * kMiB});
  }
  return drives;
}

std::shared_ptr<BlockDevice> join_drives(std::span<BlockDevice* const> drives, bool fresh) {
  std::vector<Drive> present;
  std::vector<NewMember> joining;
  for (BlockDevice* drive : drives) {
    joining.push_back({present.emplace_back(Drive(), drive)});
  }
  if (drives.size() == 1 && !has_label(*drives.front())) {
    return present.front();
  }
  if (!fresh) {
    return assemble_array(present, true);
  }
  return create_array(
      plan_array(joining, {.mirrored_bytes = byte_offset(kFixedAreaEnd) + 2 * kMiB,
                           .fixed_chunk_bytes = 32 * kKiB,
                           .seed = 1,
                           .level = drives.size() == 2 ? Level::kMirror : Level::kRaid5}));
}

TEST(JournalDeviceCrash, LosesNothingWhicheverDriveLosesPowerFirst) {
  expect_survival({.journal_drive = kJournalDrive}, 400,
                  {"commit", "checkpoint", "cleaning", "recovery", "repair", "torn commit",
                   "commit during a checkpoint", "mount stamp", "journal device lost",
                   "after the journal device failed"});
}

TEST(JournalDeviceCrash, LeavesEachSnapshotWholeOrAbsent) {
  expect_survival({.journal_drive = kJournalDrive, .snapshots = true}, 100,
                  {"commit during a snapshot", "with forwards", "journal device lost"});
}

TEST(JournalDeviceCrash, LosesNothingWhenTheDataDriveFailsAndTheJournalGoesOn) {
  expect_survival({.journal_drive = kJournalDrive, .failing_drive = true}, 100, {"failure"});
}

TEST(JournalDeviceCrash, LosesNothingOnARotatingJournalDevice) {
  const DriveModel model = load_model("atlas10k");
  CrashRig rig{.journal_drive = kJournalDrive};
  rig.assemble_journal = [&](std::span<BlockDevice* const> drives, Clock& clock, bool) {
    return std::make_shared<SimDevice>(model, *drives[0], clock);
  };
  expect_survival(rig, 100, {"commit", "checkpoint"});
}

TEST(JournalDeviceCrash, LosesNothingOnAMirrorOrAnArray) {
  for (const size_t members : {2, 3}) {
    CrashRig rig{.drives = data_drives(members), .journal_drive = kJournalDrive};
    rig.assemble = [](std::span<BlockDevice* const> drives, Clock&, bool fresh) {
      return join_drives(drives, fresh);
    };
    expect_survival(rig, 40, {"commit"});
  }
}

// A volume's drives, and one for its journal.
class MovingJournal {
 public:
  explicit MovingJournal(size_t count) {
    for (const DeviceInfo& info : data_drives(count)) {
      drives_.push_back(std::make_shared<FallibleDrive>(MemoryDevice(info)));
    }
    drives_.push_back(std::make_shared<FallibleDrive>(MemoryDevice(kJournalDrive)));
    join(true);
    format_volume(*device_, clock_, {.seed = 1});
  }

  // What a cut leaves. An array may then lose its first member.
  MovingJournal(const MovingJournal& running, Random& random, bool loses_member = false)
      : names_(running.names_) {
    for (const auto& drive : running.drives_) {
      drives_.push_back(random.chance(0.2) ? drive->after_process_death()
                                           : drive->after_power_cut(random));
    }
    if (loses_member && drives_.size() > 2) {
      drives_.erase(drives_.begin());
    }
    join(false);
    device_->set_journal_device(drives_.back());
  }

  void observe_writes(const FallibleDrive::WriteObserver& observer) {
    for (const auto& drive : drives_) {
      drive->observe_writes(observer);
    }
  }

  bool has_journal_device() { return load_superblock(*device_, false).has_journal_device(); }
  void move_journal() {
    if (has_journal_device()) {
      EXPECT_EQ(drop_journal_device(*device_, clock_), std::nullopt);
    } else {
      add_journal_device(*device_, drives_.back(), clock_);
    }
  }

  // Finds every name so far, and leaves one more in the journal alone.
  void mount_and_commit() {
    Volume volume(*device_, clock_, {.cache_bytes = kMinCacheBytes});
    for (unsigned name = 0; name < names_; ++name) {
      EXPECT_TRUE(volume.names().lookup(kRootInode, std::to_string(name))) << name;
    }
    volume.names().create(kRootInode, std::to_string(names_++), {.mode = S_IFREG | 0644});
    volume.syncer().sync_all();
  }

  // Whichever copy of the superblock is left must lead to the journal that was used.
  void lose_first_superblock() {
    device_->write_durably(kSuperblockSectors[0], AlignedBuffer::zeroed(kBlockBytes).bytes());
    repair_volume(*device_, clock_, {.cache_bytes = 2 * kMiB});
  }

  std::string findings() {
    return check_volume(*device_, clock_, {.cache_bytes = 2 * kMiB}).text();
  }

 private:
  void join(bool fresh) {
    std::vector<BlockDevice*> members(drives_.size() - 1);
    std::ranges::transform(std::span(drives_).first(members.size()), members.begin(),
                           &std::shared_ptr<FallibleDrive>::get);
    device_ = join_drives(members, fresh);
  }

  VirtualClock clock_;
  std::vector<std::shared_ptr<FallibleDrive>> drives_;
  std::shared_ptr<BlockDevice> device_;
  unsigned names_ = 0;
};

class JournalMove : public testing::TestWithParam<size_t> {};

TEST_P(JournalMove, SurvivesACutAndThenTheLossOfASuperblock) {
  Random random(1);
  MovingJournal running(GetParam());
  for (const bool adding : {true, false}) {
    running.mount_and_commit();
    std::array<unsigned, 2> outcomes{};
    running.observe_writes([&](const IoRequest& write) {
      const bool is_block = write.data.size() == kBlockBytes;
      // The others time the journal, or carry segments.
      if (!(is_block && write.durable && write.start < kFixedAreaEnd + sector_at(4 * kMiB).value) &&
          random.chance(0.9)) {
        return;
      }
      MovingJournal after(running, random);
      ++outcomes[after.has_journal_device() ? 1 : 0];
      after.mount_and_commit();
      EXPECT_EQ(after.findings(), "");
      MovingJournal later(after, random, true);
      if (GetParam() == 1) {
        later.lose_first_superblock();
      }
      if (later.has_journal_device() != adding) {
        later.move_journal();
      }
      later.mount_and_commit();
    });
    running.move_journal();
    running.observe_writes({});
    EXPECT_GT(outcomes[adding ? 0 : 1], 2U);
    EXPECT_EQ(running.has_journal_device(), adding);
  }
  running.mount_and_commit();
}

INSTANTIATE_TEST_SUITE_P(Drives, JournalMove, testing::Values(1, 2, 3));

}  // namespace
}  // namespace tracklfs::test
