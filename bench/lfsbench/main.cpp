#include "lfsbench/commands.hpp"
#include "papers/command.hpp"

int main(int argc, char** argv) {
  const lfs::Command command{.name = "lfsbench",
                             .purpose = "Benchmarks trackLFS and other file systems.",
                             .subcommands = {
                                 lfs::tpcb_command(),
                                 lfs::postmark_command(),
                                 lfs::compare_command(),
                                 lfs::replay_command(),
                                 lfs::papers_command(),
                             }};
  return lfs::run_command(command, argc, argv);
}
