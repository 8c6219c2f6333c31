#pragma once

#include <deque>

#include "lfs/format/inode.hpp"
#include "lfs/parts.hpp"

namespace lfs {

// Recognises sequential readers, and plans their next requests: each within one segment, so within
// one track, and one always queued behind the other. Use it inside a transaction.
class ReadAhead {
 public:
  explicit ReadAhead(Parts& parts) : parts_(parts) {}

  // What to start reading, given that `range` of the file is wanted now. Last in the transaction.
  std::vector<Extent> plan(InodeNumber number, const Inode& inode, BlockRange range);

 private:
  struct Reader {
    InodeNumber inode;
    BlockIndex next;
    uint64_t run_blocks = 0;  // read in sequence so far
    BlockIndex planned;       // the end of what has been asked for
  };

  // The request that holds block `index`; moves `index` past it.
  std::optional<Extent> request_from(const Inode& inode, BlockIndex& index, uint64_t most_blocks);

  Parts& parts_;
  std::deque<Reader> readers_;  // the most recent first
};

}  // namespace lfs
