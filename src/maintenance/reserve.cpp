#include "maintenance/reserve.hpp"

#include "base/quantity.hpp"
#include "lfs/io/fixed_area.hpp"
#include "maintenance/vacate.hpp"
#include "raid/array.hpp"

namespace tracklfs::maintenance {

void reserve_extents(device::BlockDevice& device, Clock& clock, std::span<const Extent> extents,
                     const Progress& progress) {
  lfs::Volume volume(device, clock, {.journal = journal::JournalMode::kSequential});
  const std::unique_ptr<cleaner::Policy> policy = cleaner::make_greedy_policy(1);
  cleaner::Cleaner cleaner(volume, *policy);
  try {
    const uint64_t wanted = volume.resizer().capacity_over(extents);
    if (const uint64_t available = volume.space().available_blocks; wanted > available) {
      fail(ENOSPC, "{}: the volume is too full; delete {} of files, and try again",
           device.info().name, format_size((wanted - available) * kBlockBytes));
    }
    if (wanted > 0) {
      vacate(volume, cleaner, extents, progress);
    }
  } catch (const Error&) {
    if (!volume.health().failed()) {
      volume.close();
    }
    throw;
  }
  volume.close();
}

bool lacks_far_superblocks(device::BlockDevice& device, Clock& /*clock*/) {
  static constexpr Sector kFarEnough = sector_at(4 * kMiB);
  raid::Array* array = raid::as_array(device);
  const uint64_t features = lfs::load_superblock(device, false).read_only_features;
  return (features & lfs::kFeatureFarSuperblocks) == 0 &&
         (array == nullptr || array->member_set().front({}) < kFarEnough);
}

void add_far_superblocks(device::BlockDevice& device, Clock& clock, const Progress& progress) {
  lfs::Superblock super = lfs::load_superblock(device, true);
  super.read_only_features |= lfs::kFeatureFarSuperblocks;
  reserve_extents(device, clock, super.reserved_extents(), progress);
  lfs::update_superblocks(device, super);
}

}  // namespace tracklfs::maintenance
