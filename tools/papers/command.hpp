#pragma once

#include "common/command.hpp"

namespace lfs {

// lfsbench papers
Command papers_command();

}  // namespace lfs
