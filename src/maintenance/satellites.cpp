#include "maintenance/satellites.hpp"

#include "lfs/format/satellites.hpp"
#include "lfs/io/fixed_area.hpp"
#include "maintenance/reserve.hpp"

namespace tracklfs::maintenance {

bool lacks_satellites(device::BlockDevice& device, Clock& /*clock*/) {
  const lfs::Superblock super = lfs::load_superblock(device, false);
  if ((super.incompatible_features & lfs::kFeatureSatellites) != 0 ||
      !lfs::suits_satellites(super)) {
    return false;
  }
  const auto calibration = journal::stored_calibration(device, super.journal_region());
  return calibration && calibration->revolution > Duration::zero();
}

void add_satellites(device::BlockDevice& device, Clock& clock, const Progress& progress) {
  lfs::Superblock super = lfs::load_superblock(device, true);
  super.incompatible_features |= lfs::kFeatureSatellites;
  reserve_extents(device, clock, super.satellites(), progress);
  journal::format_satellites(device, clock, super.journal_region(), progress);
  lfs::update_superblocks(device, super);
}

}  // namespace tracklfs::maintenance
