#include "maintenance/late_speeds.hpp"

#include "lfs/drive_speeds.hpp"
#include "lfs/io/fixed_area.hpp"

namespace tracklfs::maintenance {
namespace {

journal::Calibration latest_calibration(device::BlockDevice& device, const lfs::Superblock& super) {
  return journal::stored_calibration(device, super.journal_region())
      .value_or(journal::Calibration{});
}

}  // namespace

bool lacks_drive_speeds(device::BlockDevice& device, Clock& /*clock*/) {
  const lfs::Superblock super = lfs::load_superblock(device, false);
  return super.revolution_nanoseconds == 0 &&
         latest_calibration(device, super).revolution > Duration::zero();
}

void add_drive_speeds(device::BlockDevice& device, Clock& clock, const Progress& /*progress*/) {
  lfs::Superblock super = lfs::load_superblock(device, true);
  lfs::note_drive_speeds(super, device, clock, latest_calibration(device, super));
  lfs::update_superblocks(device, super);
}

}  // namespace tracklfs::maintenance
