#include "maintenance/birth_times.hpp"

#include "lfs/io/fixed_area.hpp"

namespace tracklfs::maintenance {

bool lacks_birth_times(device::BlockDevice& device, Clock& /*clock*/) {
  return !lfs::load_superblock(device, false).notes_birth_times();
}

void add_birth_times(device::BlockDevice& device, Clock& /*clock*/, const Progress& /*progress*/) {
  lfs::Superblock super = lfs::load_superblock(device, true);
  super.compatible_features |= lfs::kFeatureBirthTimes;
  lfs::update_superblocks(device, super);
}

}  // namespace tracklfs::maintenance
