#pragma once

#include <string>
#include <vector>

#include "lfs/parts.hpp"
#include "lfs/sync/journal_home.hpp"

namespace tracklfs::lfs {

struct Replay {
  uint64_t commits = 0;
  uint64_t records = 0;
  // Why acknowledged changes may be missing. What could be replayed has been.
  std::vector<std::string> problems;
  std::vector<InodeNumber> outdated;  // for each record that failed, its file or directory
  std::vector<journal::UnreadableExtent> unreadable;  // in the journal, and to be rewritten
};

// Brings the state in memory from the checkpoint up to the journal's end. Writes nothing.
Replay replay_journal(Parts& parts, const JournalHome& home);

// One line, for people.
std::string describe_unreadable(const Replay& replay);

}  // namespace tracklfs::lfs
