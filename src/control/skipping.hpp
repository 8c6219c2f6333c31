// What stat and health say of the skip model.
#pragma once

#include "control/handlers.hpp"

namespace tracklfs::control {

// The one on the drive. A read-only mount reads it once, so that monitors let the drive sleep.
std::optional<journal::Calibration> stored_calibration_of(const AdminRequest& request);
// The keys that stat adds: why skipping is off, and how the journal's drive caches.
Json skipping_status(const AdminRequest& request);
// Commits are slower than they could be. That is no damage.
std::vector<std::string> skipping_warnings(const AdminRequest& request);

}  // namespace tracklfs::control
