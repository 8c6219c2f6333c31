// Repairs and upgrades between a crash and the next mount, which are cut in their turn.
#include <vector>

#include "check/scrub.hpp"
#include "crash_simulator/simulation.hpp"
#include "lfs/io/fixed_area.hpp"
#include "maintenance/upgrade.hpp"

namespace tracklfs::test {

// The damage loses nothing, so the oracle's word still holds.
void Simulation::repair(Machine& machine, bool damage_first, unsigned depth) {
  if (damage_first) {
    const AlignedBuffer zeros = AlignedBuffer::zeroed(kBlockBytes);
    for (const Sector sector :
         {kSuperblockSectors[random_.below(2)], kCheckpointSectors[0], kCheckpointSectors[1]}) {
      machine.device().write_durably(sector, zeros.bytes());
    }
  }
  cut_again_during(machine, "repair", depth == 1 ? 0.12 : 0.02, depth);
  repair_volume(machine.device(), machine.clock, kSmallCheck);
}

// The first time, it zeroes one segment of each pair, whichever the crash has left.
void Simulation::restore_twins(Machine& machine, unsigned depth) {
  if (depth == 1) {
    Volume volume(machine.device(), machine.clock, {.read_only = true});
    if (volume.twins().has_singles()) {
      return;
    }
    std::vector<Extent> spoiled;
    for (uint64_t page = 0; page < volume.segments().pages(); ++page) {
      for (const SegmentStatus& segment : volume.segments().page(page)) {
        if (const SegmentEntry& entry = segment.entry; entry.is_original()) {
          spoiled.push_back({{random_.chance(0.5) ? entry.start : entry.twin}, entry.sectors});
        }
      }
    }
    for (const Extent extent : spoiled) {
      machine.device().write_durably(extent.start, AlignedBuffer::zeroed(extent.bytes()).bytes());
    }
    tally_.note("spoiled twins");
  }
  cut_again_during(machine, "restoring twins", depth == 1 ? 0.03 : 0.003, depth);
  Volume volume(machine.device(), machine.clock, draw_options());
  Housekeeper housekeeper(volume, {});
  scrub_volume(volume, {}, {});
  housekeeper.rest();
}

// An upgrade, a resize and the first snapshot rewrite the superblocks, so a cut may spoil one. It
// may do no other harm.
void Simulation::mend_torn_superblock(Machine& machine) {
  const CheckReport report = check_volume(machine.device(), machine.clock, kSmallCheck);
  if (report.findings.size() == 1 && report.text().starts_with("the superblock at offset")) {
    tally_.note("torn superblock");
    repair_volume(machine.device(), machine.clock, kSmallCheck, RepairScope::kLossless);
  }
}

// A full volume may be refused. Otherwise no metadata may be left with one copy.
void Simulation::upgrade(Machine& machine, unsigned depth) {
  cut_again_during(machine, "upgrade", depth == 1 ? 0.08 : 0.01, depth);
  try {
    upgrade_volume(machine.device(), machine.clock);
  } catch (const Error& error) {
    if (error.code() != ENOSPC) {
      throw;
    }
    tally_.note("upgrade refused");
    return;
  }
  if (!needed_upgrades(machine.device(), machine.clock).empty()) {
    fail(EIO, "the upgrade has left something out");
  }
  tally_.note("upgraded");
}

}  // namespace tracklfs::test
