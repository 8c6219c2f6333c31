#pragma once

#include "cli/command.hpp"

namespace tracklfs::lfsdisk {

cli::Command models_command();
cli::Command probe_command();
cli::Command try_command();
cli::Command qualify_command();
cli::Command serve_command();

}  // namespace tracklfs::lfsdisk
