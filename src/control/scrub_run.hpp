// The pass of a scrub that an administrator starts: it resumes, keeps its place, and gives way.
#pragma once

#include "check/check.hpp"
#include "control/handlers.hpp"
#include "raid/parity_scrub.hpp"

namespace tracklfs::control {

struct ScrubPass {
  check::CheckReport report;
  bool resumed = false;
};

// The arguments "restart" and "full_speed" switch the first and the last off.
ScrubPass run_scrub_pass(const AdminRequest& request, raid::ParityScrub& parity);

// Stores a finished scrub's date and result, and the errors that it has counted.
void remember_scrub(lfs::Volume& volume, const check::CheckReport& report,
                    uint64_t repaired_blocks);

// The keys "last_scrub", "unfinished_scrub" and "scrubbing".
Json scrub_status(lfs::Volume& volume);

}  // namespace tracklfs::control
