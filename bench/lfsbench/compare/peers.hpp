// The file systems that are compared, and how each is made and mounted.
#pragma once

#include <vector>

#include "cli/mounted.hpp"

namespace tracklfs::bench {

struct Peer {
  std::string name;
  Words format;  // the device is added
  Words mount;   // the device and the folder are added
  cli::Mounted::Kind kind;
  bool by_default = true;
  bool has_journal_drive = false;

  bool is_tracklfs() const { return format.front() == "mklfs"; }
  bool has_snapshots() const { return is_tracklfs() || format.front() == "mkfs.btrfs"; }
  // Why it cannot run here; empty if it can.
  std::string obstacle() const;
};

// trackLFS comes first.
const std::vector<Peer>& all_peers();

}  // namespace tracklfs::bench
