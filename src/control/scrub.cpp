#include "cleaner/twin_restorer.hpp"
#include "control/scrub_run.hpp"
#include "maintenance/housekeeper.hpp"
#include "raid/parity_scrub.hpp"

namespace tracklfs::control {

Json handle_scrub(const AdminRequest& request) {
  raid::ParityScrub parity(request.device);
  auto [report, resumed] = run_scrub_pass(request, parity);
  parity.repair(request.progress);
  uint64_t repaired_blocks = parity.repaired_blocks();
  if (lfs::Volume& volume = request.volume(); report.bad_copies > 0 && volume.is_writable()) {
    cleaner::TwinRestorer(volume, request.housekeeper().cleaner()).run(request.progress);
    const uint64_t left = std::min(volume.twins().bad_copies(), report.bad_copies);
    repaired_blocks += report.bad_copies - left;
    if (left > 0) {
      report.findings.push_back(
          {"", fmt::format("blocks of metadata with no room for a new second copy: {}", left)});
    }
  }
  if (parity.wrong_rows() > 0) {
    report.findings.push_back({"", parity.complaint()});
  }
  if (const std::optional<std::string> degradation = raid::degradation_of(request.device)) {
    report.notes.push_back(*degradation + (raid::as_array(request.device)->is_mirror()
                                               ? ", so its copy was not checked"
                                               : ", so parity was not checked"));
  }
  // A repair that was cut short has not finished the scrub.
  if (carry_on(request.progress, report.stored_blocks, report.stored_blocks)) {
    remember_scrub(request.volume(), report, repaired_blocks);
  }
  Json findings = Json::array();
  for (const check::Finding& finding : report.findings) {
    findings.push_back(
        {{"path", finding.path.empty() ? Json() : Json(finding.path)}, {"problem", finding.what}});
  }
  return {{"clean", report.clean()},
          {"resumed", resumed},
          {"checked_bytes", report.stored_blocks * kBlockBytes},
          {"repaired_blocks", repaired_blocks},
          {"findings", std::move(findings)},
          {"notes", report.notes}};
}

}  // namespace tracklfs::control
