#include "maintenance/packed_xattrs.hpp"

#include "lfs/io/fixed_area.hpp"

namespace tracklfs::maintenance {

bool lacks_packed_xattrs(device::BlockDevice& device, Clock& /*clock*/) {
  return !lfs::load_superblock(device, false).may_pack_xattrs();
}

void add_packed_xattrs(device::BlockDevice& device, Clock& /*clock*/,
                       const Progress& /*progress*/) {
  lfs::Superblock super = lfs::load_superblock(device, true);
  super.compatible_features |= lfs::kFeatureMayPackXattrs;
  lfs::update_superblocks(device, super);
}

}  // namespace tracklfs::maintenance
