// The subcommands of lfsbench.
#pragma once

#include "cli/command.hpp"

namespace tracklfs::bench {

cli::Command tpcb_command();
cli::Command postmark_command();
cli::Command compare_command();
cli::Command mirror_command();
cli::Command replay_command();
cli::Command rebuild_command();

}  // namespace tracklfs::bench
