#pragma once

#include <deque>
#include <mutex>

#include "lfs/parts.hpp"

namespace tracklfs::lfs {

// Fetches the inodes that a long listing is about to ask for.
//
// Names come in the order of their hashes, so their inodes come at random. If the inode table does
// not fit in the cache, each would cost a seek and a whole block. So this takes as many of the next
// entries as ListedInodes has room for, and reads their inodes in one pass through the table. It
// serves one listing at a time. Safe from any thread, outside transactions.
class StatAhead {
 public:
  explicit StatAhead(Parts& parts) : parts_(parts) {}

  // The listing has come to `key`. Damage is left for it to meet.
  void advance(InodeNumber directory, uint64_t key);
  void finish(InodeNumber directory);

 private:
  using Numbers = std::deque<InodeNumber>;

  // The memory that the inodes may take. Zero if they are not worth fetching.
  uint64_t budget_for(const Transaction& tx, InodeNumber directory) const;
  // False if they are larger than expected, and `may_give_up`.
  bool fetch(uint64_t budget_bytes, bool may_give_up);
  Numbers next_inodes(size_t wanted);
  void copy_some(Numbers& numbers);

  Parts& parts_;
  std::mutex mutex_;  // nobody waits for it
  InodeNumber directory_;
  uint64_t key_ = 0;
  uint64_t end_key_ = 0;  // of the entries whose inodes have been fetched
  uint64_t bytes_per_inode_ = 32;
};

}  // namespace tracklfs::lfs
