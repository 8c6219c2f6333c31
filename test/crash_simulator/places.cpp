// What part of the volume a write, or a torn sector, lies in.
#include <algorithm>

#include "crash_simulator/simulation.hpp"
#include "lfs/io/fixed_area.hpp"

namespace tracklfs::test {

Sector Simulation::in_volume(Sector on_drive) const {
  return {std::max(on_drive, rig_.volume_start) - rig_.volume_start};
}

bool Simulation::is_superblock(Bytes written) {
  return written.size() == kBlockBytes && view_as<Superblock>(written).magic == kSuperblockMagic;
}

// Their map is left out, as the skip model is.
bool Simulation::is_in_a_satellite(Sector sector, const Superblock& super) {
  const std::vector<Extent> satellites = super.journal_region().satellites;
  return std::ranges::any_of(satellites, [&](Extent each) { return each.contains(sector); }) &&
         sector >= satellites.front().start + kSectorsPerBlock;
}

// The skip model is left out: a volume can do without it.
std::set<std::string_view> Simulation::torn_places(const Machine& machine,
                                                   const Superblock& super) const {
  const Extent journal = super.journal_region().extent;
  std::set<std::string_view> places;
  for (const FallibleDrive* drive : machine.drives()) {
    for (const Sector on_drive : drive->torn_sectors()) {
      const Sector sector = in_volume(on_drive);
      if (journal.contains(sector) && sector >= journal.start + kSectorsPerBlock) {
        places.insert("torn commit");
      } else if (is_in_a_satellite(sector, super)) {
        places.insert({"torn commit", "torn satellite"});
      } else if (std::ranges::count(kCheckpointSectors,
                                    Sector{round_down(sector.value, kSectorsPerBlock)}) > 0) {
        places.insert("torn checkpoint slot");
      } else if (super.shape().segment_area.contains(sector)) {
        places.insert("torn segment");
      }
    }
  }
  if (const FallibleDrive* drive = machine.journal_drive()) {
    for (const Sector sector : drive->torn_sectors()) {
      if (sector >= kFixedAreaEnd + kSectorsPerBlock) {
        places.insert("torn commit");
      }
    }
  }
  return places;
}

}  // namespace tracklfs::test
