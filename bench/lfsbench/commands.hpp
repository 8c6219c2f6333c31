// The subcommands of lfsbench.
#pragma once

#include "cli/command.hpp"

namespace lfs {

Command tpcb_command();
Command postmark_command();
Command compare_command();
Command replay_command();

}  // namespace lfs
