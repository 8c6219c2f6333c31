// What any user may know of a volume: figures and the names of its drives, but none of its files.
#include <iterator>

#include "control/handlers.hpp"

namespace tracklfs::control {
namespace {

// The recovery's problems, which come first and may be many, name files. So may a failure.
void hide_causes(lfs::Volume& volume, Json& problems) {
  if (const auto count = std::ssize(volume.replayed().problems); count > 0) {
    problems.erase(problems.begin() + 1, problems.begin() + count);
    problems[0] = "its recovery met damage; root can see where";
  }
  for (Json& problem : problems) {
    if (volume.health().failed() &&
        problem.get<std::string>().ends_with(volume.health().failure())) {
      problem = "it has turned read-only; root can see why";
    }
  }
}

}  // namespace

Json handle_public_status(const AdminRequest& request) {
  Json health = handle_health(request);
  hide_causes(request.volume(), health.at("problems"));
  Json timing = handle_commit_timing(request);
  timing.erase("curve");
  return {{"health", std::move(health)},
          {"stat", handle_stat(request)},
          {"cost", handle_cost(request)},
          {"commit_timing", std::move(timing)}};
}

}  // namespace tracklfs::control
