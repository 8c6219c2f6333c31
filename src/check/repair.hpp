// Repairing a volume that is not mounted. It is here because a full one needs cleaning on the way.
#pragma once

#include "check/check.hpp"

namespace tracklfs::check {

enum class RepairScope { kLossless, kEverything };

struct RepairReport {
  CheckReport found;
  bool repaired = false;  // false if nothing was wrong, or it was out of scope
  CheckReport remaining;
};

// Repairs what check_volume() finds. File blocks that are lost go on giving EIO until they are
// overwritten, so they never pass for zeros. A power cut leaves the volume no worse than before.
// `before_changing` may be empty, and is called once, when a repair has been decided on.
RepairReport repair_volume(device::BlockDevice& device, Clock& clock,
                           const CheckOptions& options = {},
                           RepairScope scope = RepairScope::kEverything,
                           const std::function<void()>& before_changing = {});

}  // namespace tracklfs::check
