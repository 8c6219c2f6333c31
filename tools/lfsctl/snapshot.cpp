// lfsctl snapshot.
#include "lfsctl/commands.hpp"

namespace tracklfs::lfsctl {

cli::Command snapshot_command() {
  return {
      .name = "snapshot",
      .purpose = "Take, list, compare and delete snapshots",
      .subcommands = {snapshot_diff_command()},
  };
}

}  // namespace tracklfs::lfsctl
