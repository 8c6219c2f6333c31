// Administrative commands, as the daemon serves them.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <functional>
#include <map>
#include <string>

#include "base/progress.hpp"

namespace tracklfs::control {

// Runs on a thread of its own, beside file system requests and other commands. What it throws
// reaches the client. `progress` returns false once the client has gone or the volume is being
// unmounted, which waits for the handler to return.
using ControlHandler =
    std::function<nlohmann::json(const nlohmann::json& arguments, const Progress& progress)>;

using ControlCommands = std::map<std::string, ControlHandler>;

}  // namespace tracklfs::control
