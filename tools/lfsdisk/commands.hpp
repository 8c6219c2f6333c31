#pragma once

#include "cli/command.hpp"

namespace lfs {

Command models_command();
Command probe_command();
Command try_command();
Command serve_command();

}  // namespace lfs
