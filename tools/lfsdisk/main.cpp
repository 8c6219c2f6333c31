#include "cli/scheduling.hpp"
#include "lfsdisk/commands.hpp"

int main(int argc, char** argv) {
  const lfs::Command command{
      .name = "lfsdisk",
      .purpose = "Learn a disk's tracks, try skipping on it, and emulate disks",
      .subcommands = {lfs::models_command(), lfs::probe_command(), lfs::try_command(),
                      lfs::serve_command()},
  };
  lfs::ask_for_prompt_wakeups();
  return lfs::run_command(command, argc, argv);
}
