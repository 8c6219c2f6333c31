#include "lfsctl/commands.hpp"

int main(int argc, char** argv) {
  tracklfs::cli::Command command{
      .name = "lfsctl",
      .purpose = "Inspect and maintain a trackLFS volume",
      .subcommands =
          {
              tracklfs::lfsctl::stat_command(),     tracklfs::lfsctl::cost_command(),
              tracklfs::lfsctl::segments_command(), tracklfs::lfsctl::report_command(),
              tracklfs::lfsctl::dump_command(),     tracklfs::lfsctl::health_command(),
              tracklfs::lfsctl::clean_command(),    tracklfs::lfsctl::defrag_command(),
              tracklfs::lfsctl::align_command(),    tracklfs::lfsctl::calibrate_command(),
              tracklfs::lfsctl::scrub_command(),    tracklfs::lfsctl::rebuild_command(),
              tracklfs::lfsctl::replace_command(),  tracklfs::lfsctl::attach_command(),
              tracklfs::lfsctl::snapshot_command(), tracklfs::lfsctl::send_command(),
              tracklfs::lfsctl::receive_command(),  tracklfs::lfsctl::upgrade_command(),
              tracklfs::lfsctl::resize_command(),   tracklfs::lfsctl::label_command(),
              tracklfs::lfsctl::uuid_command(),     tracklfs::lfsctl::umount_command(),
              tracklfs::lfsctl::wait_command(),     tracklfs::lfsctl::metrics_command(),
              tracklfs::lfsctl::locate_command(),   tracklfs::lfsctl::wipe_command(),
              tracklfs::lfsctl::compress_command(),
          },
      .details = "A TARGET is a mount point or an unmounted device.",
  };
  tracklfs::lfsctl::offer_journal_device_option(command);
  command.subcommands.push_back(tracklfs::lfsctl::journal_command());
  return tracklfs::cli::run_command(command, argc, argv);
}
