#include "lfsbench/commands.hpp"
#include "papers/command.hpp"

int main(int argc, char** argv) {
  const tracklfs::cli::Command command{.name = "lfsbench",
                                       .purpose = "Benchmarks trackLFS and other file systems.",
                                       .subcommands = {
                                           tracklfs::bench::tpcb_command(),
                                           tracklfs::bench::postmark_command(),
                                           tracklfs::bench::compare_command(),
                                           tracklfs::bench::mirror_command(),
                                           tracklfs::bench::replay_command(),
                                           tracklfs::bench::rebuild_command(),
                                           tracklfs::papers::papers_command(),
                                       }};
  return tracklfs::cli::run_command(command, argc, argv);
}
