// Taking a crash state, recovering it, and judging what it holds.
#include <algorithm>

#include "crash_simulator/simulation.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/journal_device.hpp"

namespace tracklfs::test {
namespace {

constexpr unsigned kMaxCutsInARow = 3;

}  // namespace

void Simulation::cut(const Machine& machine, std::initializer_list<std::string_view> phases,
                     unsigned depth) {
  if (verdict_) {
    return;
  }
  const bool power_stays = random_.chance(0.15);
  ++tally_.states;
  tally_.during["process death"] += power_stays ? 1 : 0;
  for (const std::string_view phase : phases) {
    if (!phase.empty()) {
      tally_.note(phase);
    }
  }
  try {
    Machine after(rig_, machine.crash(random_, power_stays));
    for (const std::string_view place : torn_places(after, super_)) {
      tally_.note(place);
    }
    const bool repairing = *phases.begin() == "repair";
    const bool mid_run = phases.size() > 1 && phases.begin()[1] != "remount";
    if (repairing || (mid_run && random_.chance(0.03))) {
      repair(after, !repairing, depth);
    }
    if (*phases.begin() == "upgrade" || *phases.begin() == "superblock") {
      mend_torn_superblock(after);
    }
    if (*phases.begin() == "restoring twins" ||
        (rig_.spoils_twins && depth == 1 && random_.chance(0.1))) {
      restore_twins(after, depth);
    }
    if (rig_.upgrades && random_.chance(*phases.begin() == "upgrade" ? 0.5 : 0.1)) {
      upgrade(after, depth);
    }
    recover(after, depth);
    if (rig_.journal_drive && depth == 1 && random_.chance(0.05)) {
      lose_journal_device(machine);
    }
  } catch (const Error& error) {
    verdict_ = fmt::format("state {}, cut during {}: {}", tally_.states, *phases.begin(),
                           verdict_.value_or(error.what()));
  }
}

void Simulation::throw_verdict() const {
  if (verdict_) {
    fail(EIO, "{}", *verdict_);
  }
}

void Simulation::cut_again_during(Machine& machine, std::string_view phase, double chance,
                                  unsigned depth) {
  machine.observe_writes([=, this, &machine](const IoRequest& write) {
    if (depth < kMaxCutsInARow && random_.chance(chance)) {
      // A mount takes back a change of the superblocks that a cut has left unfinished.
      const bool settling = phase == "recovery" && is_superblock(write.data);
      cut(machine, {settling ? "superblock" : phase}, depth + 1);
    }
  });
  if (FallibleDrive* journal = machine.journal_drive()) {
    journal->observe_writes([=, this, &machine](const IoRequest& write) {
      const bool stamping = std::ranges::count(kMountStampSectors, write.start) > 0;
      if (depth < kMaxCutsInARow && random_.chance(stamping ? 0.04 : chance)) {
        cut(machine, {phase}, depth + 1);
        tally_.note(stamping ? "mount stamp" : "other write to the journal device");
      }
    });
  }
}

// Whichever size a crash has left, nothing may lie beyond it.
void Simulation::cut_drive_to_size(Machine& machine) const {
  if (rig_.least_bytes > 0 && !rig_.assemble) {
    machine.drives().front()->cut_to(load_superblock(machine.device(), false).volume_sectors *
                                     kSectorBytes);
  }
}

void Simulation::recover(Machine& machine, unsigned depth) {
  cut_drive_to_size(machine);
  require_clean(machine, "before recovery");
  // Measuring satellites that have moved takes hundreds of writes.
  const bool may_survey = rig_.least_bytes > 0 && !super_.satellites().empty();
  cut_again_during(machine, "recovery", may_survey ? 0.0005 : 0.015, depth);
  VolumeOptions options = draw_options();
  options.read_only = random_.chance(0.2);
  options.atime = AtimeMode::kNever;
  if (rig_.passing_read_errors && random_.chance(0.5)) {
    mount_despite_read_errors(machine, options);
  }
  Volume volume(machine.device(), machine.clock, options);
  oracle_.explain(random_.chance(0.1) ? look_at(volume) : look_at_checksums(volume));
  if (rig_.snapshots) {
    oracle_.explain(look_at_snapshots(volume, random_.chance(0.9)));
    note_sharing(volume);
  }
  if (volume.space().saved_blocks > 0) {
    tally_.note("with packed blocks");
  }
  if (rig_.spoils_twins || rig_.upgrades) {
    require_twins(volume);
  }
  if (!options.read_only && volume.inodes().has_orphans()) {
    fail(EIO, "recovery has left orphans");
  }
  // An array may be mounted without the member that has them.
  const std::set<std::string_view> torn = torn_places(machine, volume.superblock());
  if (!options.read_only && rig_.drives.size() == 1 &&
      (torn.contains("torn commit") || torn.contains("torn checkpoint slot"))) {
    fail(EIO, "recovery has left a torn sector in the journal or a checkpoint slot");
  }
  if (random_.chance(0.1)) {
    volume.close();
    require_clean(machine, "after recovery");
  }
}

// What remains is the last checkpoint, of which the oracle knows nothing. But it must be whole.
void Simulation::lose_journal_device(const Machine& machine) {
  Machine after(rig_, machine.crash(random_, false));
  after.device().set_journal_device(nullptr);
  drop_journal_device(after.device(), after.clock, true);
  require_clean(after, "without the journal device");
  Volume(after.device(), after.clock, draw_options()).close();
  tally_.note("journal device lost");
}

void Simulation::require_clean(Machine& machine, std::string_view when) {
  const CheckReport report = check_volume(machine.device(), machine.clock, kSmallCheck);
  if (!report.clean()) {
    fail(EIO, "{}, the checker finds:\n{}", when, report.text());
  }
}

// What a checkpoint says of twins must be true.
void Simulation::require_twins(Volume& volume) {
  if (!volume.shape().has_twins() || volume.twins().has_singles()) {
    return;
  }
  for (SingleFinder finder = volume.find_singles(); !finder.is_finished();) {
    if (!finder.next().empty()) {
      fail(EIO, "some metadata has no twin, though the checkpoint says that all has");
    }
  }
}

void Simulation::note_sharing(Volume& volume) {
  parts_for_testing(volume).store.transact([&](const Transaction& tx) {
    tally_.during["with snapshots"] += tx.snapshots().kept().empty() ? 0 : 1;
    tally_.during["with forwards"] += tx.state().snapshots.forwarded_through > 0 ? 1 : 0;
    tally_.during["with a list to drain"] += tx.snapshots().draining().empty() ? 0 : 1;
  });
}

}  // namespace tracklfs::test
