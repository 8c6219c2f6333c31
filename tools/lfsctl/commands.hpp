// The subcommands of lfsctl.
#pragma once

#include "lfsctl/output.hpp"

namespace lfs {

Command stat_command();
Command cost_command();
Command segments_command();
Command report_command();
Command dump_command();
Command health_command();
Command clean_command();
Command defrag_command();
Command align_command();
Command scrub_command();
Command rebuild_command();
Command umount_command();

// The report shows these too.
Rows stat_rows(const Json& stat);

}  // namespace lfs
