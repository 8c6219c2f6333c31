#pragma once

#include "cli/command.hpp"

namespace lfs {

// lfsbench papers
Command papers_command();

}  // namespace lfs
