#include "lfsctl/commands.hpp"

int main(int argc, char** argv) {
  const lfs::Command command{
      .name = "lfsctl",
      .purpose = "Inspect and maintain a trackLFS volume",
      .subcommands =
          {
              lfs::stat_command(),
              lfs::cost_command(),
              lfs::segments_command(),
              lfs::report_command(),
              lfs::dump_command(),
              lfs::health_command(),
              lfs::clean_command(),
              lfs::defrag_command(),
              lfs::align_command(),
              lfs::scrub_command(),
              lfs::rebuild_command(),
              lfs::umount_command(),
          },
      .details = "A TARGET is a mount point or an unmounted device.",
  };
  return lfs::run_command(command, argc, argv);
}
