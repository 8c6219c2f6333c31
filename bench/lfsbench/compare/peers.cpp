#include "lfsbench/compare/peers.hpp"

namespace tracklfs::bench {

std::string Peer::obstacle() const {
  for (const std::string& program : {format.front(), mount.front()}) {
    if (!cli::find_program(program)) {
      return program + " is not installed";
    }
  }
  return "";
}

// Defaults, except that nothing discards the device or puts off formatting until it is mounted,
// and that ntfs-3g may take large writes.
const std::vector<Peer>& all_peers() {
  using enum cli::Mounted::Kind;
  static const Words make_ext4 = {"mkfs.ext4", "-qF", "-E",
                                  "nodiscard,lazy_itable_init=0,lazy_journal_init=0"};
  static const std::vector<Peer> peers = {
      {"lfs", {"mklfs", "-f"}, {"mount.lfs", "-o", "foreground"}, kDaemon},
      {"lfs-sequential",
       {"mklfs", "-f"},
       {"mount.lfs", "-o", "foreground,journal=sequential"},
       kDaemon,
       false},
      {.name = "lfs-journal",
       .format = {"mklfs", "-f"},
       .mount = {"mount.lfs", "-o", "foreground"},
       .kind = kDaemon,
       .by_default = false,
       .has_journal_drive = true},
      {"lfs-no-twins",
       {"mklfs", "-f", "--no-twins"},
       {"mount.lfs", "-o", "foreground"},
       kDaemon,
       false},
      {"lfs-zstd",
       {"mklfs", "-f"},
       {"mount.lfs", "-o", "foreground,compress=zstd"},
       kDaemon,
       false},
      {"lfs-lz4", {"mklfs", "-f"}, {"mount.lfs", "-o", "foreground,compress=lz4"}, kDaemon, false},
      {"ext4", make_ext4, {"mount", "-t", "ext4"}, kHelper},
      {"xfs", {"mkfs.xfs", "-qfK"}, {"mount", "-t", "xfs"}, kHelper},
      {"btrfs", {"mkfs.btrfs", "-qfK"}, {"mount", "-t", "btrfs", "-o", "nodiscard"}, kHelper},
      {"btrfs-zstd",
       {"mkfs.btrfs", "-qfK"},
       {"mount", "-t", "btrfs", "-o", "nodiscard,compress=zstd"},
       kHelper,
       false},
      {"fuse2fs", make_ext4, {"fuse2fs", "-f"}, kDaemon},
      {"ntfs-3g", {"mkntfs", "-qQF"}, {"ntfs-3g", "-o", "no_detach,big_writes"}, kDaemon},
  };
  return peers;
}

}  // namespace tracklfs::bench
