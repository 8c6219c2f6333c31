#include "lfs/check/scrub.hpp"

#include "admin/handlers.hpp"

namespace lfs {

Json handle_scrub(const AdminRequest& request) {
  const CheckReport report = scrub_volume(request.volume(), request.progress);
  Json findings = Json::array();
  for (const Finding& finding : report.findings) {
    findings.push_back(
        {{"path", finding.path.empty() ? Json() : Json(finding.path)}, {"problem", finding.what}});
  }
  return {{"clean", report.clean()},
          {"checked_bytes", report.stored_blocks * kBlockBytes},
          {"findings", std::move(findings)},
          {"notes", report.notes}};
}

}  // namespace lfs
