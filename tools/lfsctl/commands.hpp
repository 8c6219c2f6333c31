// The subcommands of lfsctl.
#pragma once

#include "lfsctl/output.hpp"

namespace tracklfs::lfsctl {

cli::Command stat_command();
cli::Command cost_command();
cli::Command segments_command();
cli::Command report_command();
cli::Command dump_command();
cli::Command health_command();
cli::Command metrics_command();
cli::Command locate_command();
cli::Command wipe_command();
cli::Command clean_command();
cli::Command defrag_command();
cli::Command compress_command();
cli::Command align_command();
cli::Command calibrate_command();
cli::Command scrub_command();
cli::Command rebuild_command();
cli::Command replace_command();
cli::Command attach_command();
cli::Command snapshot_command();
cli::Command snapshot_diff_command();
cli::Command send_command();
cli::Command receive_command();
cli::Command resize_command();
cli::Command label_command();
cli::Command uuid_command();
cli::Command upgrade_command();
cli::Command journal_command();
cli::Command umount_command();
cli::Command wait_command();

// The report shows these too.
Rows stat_rows(const Json& stat);
// From the keys "write_cache" and "fua". Empty if they are null or absent.
std::string cache_text(const Json& drive);

}  // namespace tracklfs::lfsctl
