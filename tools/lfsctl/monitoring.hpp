// What the commands for monitors share. They work for any user.
#pragma once

#include "lfsctl/output.hpp"

namespace tracklfs::lfsctl {

inline constexpr Duration kDefaultStatusTimeout = std::chrono::seconds(30);

// From the option --timeout.
Duration status_timeout(const cli::Arguments& arguments);

// The results of `commands`, by their names. A user who may not administer the mount gets them from
// its public socket. Throws ETIMEDOUT if the daemon takes longer than `timeout` over one.
Json read_status(const std::string& name, const std::vector<std::string>& commands,
                 Duration timeout = kDefaultStatusTimeout);

// Adds the key "status" to a result of the command health.
Json with_status(Json health);
// The like, for a target whose health could not be read.
Json health_after(const Error& error, const std::string& name);

Rows health_rows(const Json& health);
// From the keys "last_scrub" and "unfinished_scrub". Empty if they are absent.
Rows scrub_history_rows(const Json& status);
// None if it has never been scrubbed.
std::optional<int64_t> seconds_since_scrub(const Json& status);

// Reports each change of a mount's health, until Ctrl-C.
void watch_health(const cli::Arguments& arguments);

}  // namespace tracklfs::lfsctl
