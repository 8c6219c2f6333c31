#include "check/check.hpp"

#include <algorithm>

#include "check/checker.hpp"

namespace tracklfs::check {

bool CheckReport::has_losses() const {
  return std::ranges::any_of(findings, &Finding::loss);
}

std::string CheckReport::text() const {
  std::string lines;
  for (const Finding& finding : findings) {
    lines += finding.text() + "\n";
  }
  return lines;
}

CheckReport check_volume(device::BlockDevice& device, Clock& clock, const CheckOptions& options) {
  return Checker(device, clock, options).report();
}

bool needs_check(device::BlockDevice& device, Clock& clock) {
  CheckReport report;
  const FixedBlocks fixed_blocks = read_fixed_blocks(device, report);
  if (!report.clean() || fixed_blocks.checkpoint->damaged_blocks > 0) {
    return true;
  }
  lfs::Volume volume(device, clock, {.read_only = true}, fixed_blocks.super,
                     *fixed_blocks.checkpoint);
  return !volume.replay().problems.empty();
}

}  // namespace tracklfs::check
