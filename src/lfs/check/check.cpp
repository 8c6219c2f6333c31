#include "lfs/check/check.hpp"

#include <algorithm>

#include "lfs/check/examination.hpp"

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
  return !replay_journal(volume.parts()).problems.empty();
}

RepairReport repair_volume(BlockDevice& device, Clock& clock, const CheckOptions& options,
                           RepairScope scope) {
  // One round moves only as many blocks as there is room for, so a few may be needed.
  static constexpr unsigned kMostRounds = 16;
  RepairReport result;
  for (unsigned round = 0;; ++round) {
    Examination examination(device, clock, options);
    result.remaining = examination.report();
    if (round == 0) {
      result.found = result.remaining;
    }
    if (result.remaining.clean()) {
      examination.forget_old_damage();
      return result;
    }
    if (round == kMostRounds || (scope == RepairScope::kLossless && result.found.has_losses())) {
      return result;
    }
    for (const Finding& finding : result.remaining.findings) {
      if (round > 0 && finding.loss && std::ranges::count(result.found.findings, finding) == 0) {
        result.found.findings.push_back(finding);
      }
    }
    examination.repair();
    result.repaired = true;
  }
}

}  // namespace lfs
