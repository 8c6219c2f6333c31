// What any user may know of a volume: figures and the names of its drives, but none of its files.
#include <algorithm>

#include "control/handlers.hpp"

namespace tracklfs::control {
namespace {

// These two kinds quote an error, which may have been met in a file.
void hide_causes(lfs::Volume& volume, Json& problems) {
  for (Json& problem : problems) {
    const std::string text = problem;
    if (std::ranges::count(volume.replayed().problems, text) > 0) {
      problem = "its recovery met damage; root can see where";
    } else if (volume.health().failed() && text.ends_with(volume.health().failure())) {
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
