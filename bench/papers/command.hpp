#pragma once

#include "cli/command.hpp"

namespace tracklfs::papers {

// lfsbench papers
cli::Command papers_command();

}  // namespace tracklfs::papers
