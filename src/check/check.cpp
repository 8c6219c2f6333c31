#include "check/check.hpp"

#include <algorithm>

#include "check/examination.hpp"

namespace lfs {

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

CheckReport check_volume(BlockDevice& device, Clock& clock, const CheckOptions& options) {
  return Examination(device, clock, options).report();
}

bool needs_check(BlockDevice& device, Clock& clock) {
  CheckReport report;
  const Anchors anchors = read_anchors(device, report);
  if (!report.clean() || anchors.checkpoint->damaged_blocks > 0) {
    return true;
  }
  Volume volume(device, clock, {.read_only = true}, anchors.super, *anchors.checkpoint);
  return !volume.replay().problems.empty();
}

}  // namespace lfs
