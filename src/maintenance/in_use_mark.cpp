#include "maintenance/in_use_mark.hpp"

#include "lfs/io/fixed_area.hpp"

namespace tracklfs::maintenance {

bool lacks_in_use_mark(device::BlockDevice& device, Clock& /*clock*/) {
  return device.info().mirrored_bytes == 0 && !lfs::load_superblock(device, false).mark.is_set();
}

void add_in_use_mark(device::BlockDevice& device, Clock& /*clock*/, const Progress& /*progress*/) {
  lfs::Superblock super = lfs::load_superblock(device, true);
  super.mark.set();
  lfs::update_superblocks(device, super);
}

}  // namespace tracklfs::maintenance
