#include "maintenance/upgrade.hpp"

#include "lfs/io/fixed_area.hpp"
#include "maintenance/add_twins.hpp"
#include "maintenance/birth_times.hpp"
#include "maintenance/far_labels.hpp"
#include "maintenance/in_use_mark.hpp"
#include "maintenance/late_speeds.hpp"
#include "maintenance/packed_xattrs.hpp"
#include "maintenance/reserve.hpp"
#include "maintenance/satellites.hpp"

namespace tracklfs::maintenance {
namespace {

std::vector<UpgradeStep> all_upgrade_steps() {
  return {
      {"far_superblocks", "copies of the superblock far from the start", lacks_far_superblocks,
       add_far_superblocks},
      {"far_labels", "copies of the array's labels at its members' ends", lacks_far_labels,
       add_far_labels},
      {"drive_speeds", "the drive's speeds, which mklfs could not measure", lacks_drive_speeds,
       add_drive_speeds},
      {"satellites", "satellites of the journal, for commits near the head", lacks_satellites,
       add_satellites},
      {"twins", "a second copy of metadata", lacks_twins, add_twins},
      {"birth_times", "birth times, for files that are made from now on", lacks_birth_times,
       add_birth_times},
      {"inline_attributes", "small attributes and ACLs in the inode, when they are next set",
       lacks_packed_xattrs, add_packed_xattrs},
      {"in_use_mark", "a mark that makes other tools ask before they overwrite it",
       lacks_in_use_mark, add_in_use_mark},
  };
}

}  // namespace

std::vector<UpgradeStep> needed_upgrades(device::BlockDevice& device, Clock& clock) {
  lfs::load_superblock(device, false);  // refuses what is no volume
  std::vector<UpgradeStep> steps = all_upgrade_steps();
  std::erase_if(steps, [&](const UpgradeStep& step) { return !step.is_needed(device, clock); });
  return steps;
}

std::vector<UpgradeStep> upgrade_volume(device::BlockDevice& device, Clock& clock,
                                        const Progress& progress) {
  std::vector<UpgradeStep> steps = needed_upgrades(device, clock);
  for (const UpgradeStep& step : steps) {
    step.run(device, clock, progress);
  }
  return steps;
}

}  // namespace tracklfs::maintenance
