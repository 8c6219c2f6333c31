#include "cli/scheduling.hpp"
#include "lfsdisk/commands.hpp"

int main(int argc, char** argv) {
  const tracklfs::cli::Command command{
      .name = "lfsdisk",
      .purpose = "Learn a disk's tracks, try skipping on it, and emulate disks",
      .subcommands = {tracklfs::lfsdisk::models_command(), tracklfs::lfsdisk::probe_command(),
                      tracklfs::lfsdisk::try_command(), tracklfs::lfsdisk::qualify_command(),
                      tracklfs::lfsdisk::serve_command()},
  };
  tracklfs::cli::ask_for_prompt_wakeups();
  return tracklfs::cli::run_command(command, argc, argv);
}
