// Giving an older volume the features that mklfs now sets by default.
#pragma once

#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/progress.hpp"
#include "device/block_device.hpp"

namespace tracklfs::maintenance {

// One feature. Each step opens the volume itself, since the one before may have changed its
// superblock. Wherever a step is cut short, the volume is whole and the step is still needed.
struct UpgradeStep {
  std::string_view name;         // for scripts
  std::string_view description;  // of what the volume gains
  // Writes nothing. False too where the feature does not suit the device.
  bool (*is_needed)(device::BlockDevice& device, Clock& clock);
  // Throws EINTR if `progress` stops it.
  void (*run)(device::BlockDevice& device, Clock& clock, const Progress& progress);
};

// The steps that an unmounted volume needs, in the order in which to run them.
std::vector<UpgradeStep> needed_upgrades(device::BlockDevice& device, Clock& clock);

// Runs them all, and returns them.
std::vector<UpgradeStep> upgrade_volume(device::BlockDevice& device, Clock& clock,
                                        const Progress& progress = {});

}  // namespace tracklfs::maintenance
