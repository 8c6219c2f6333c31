#pragma once

#include <deque>

#include "lfs/format/inode.hpp"
#include "lfs/io/streak.hpp"
#include "lfs/parts.hpp"

namespace tracklfs::lfs {

// Recognises sequential readers, and plans their next requests: each within one segment, so within
// one track, and one always queued behind the other.
class ReadAhead {
 public:
  explicit ReadAhead(Parts& parts) : parts_(parts) {}

  // What to start reading, given that `range` of the file is wanted now. Last in the transaction.
  std::vector<AheadRequest> plan(Irreversible& tx, InodeNumber number, const Inode& inode,
                                 BlockRange range);

 private:
  struct Reader {
    InodeNumber inode;
    BlockIndex next;
    uint64_t run_blocks = 0;            // read in sequence so far
    BlockIndex planned;                 // the end of what has been asked for
    uint64_t seen_at = 0;               // blocks_read_ at its last read
    bool finished = false;              // at the end of the file
    std::vector<BlockIndex> pending{};  // the end of each request that it has yet to pass
    Streak streak{};
  };
  struct Stride {
    uint64_t request;  // the most blocks in one
    uint64_t lead;     // how many blocks to plan beyond the reader
    size_t windows;    // the most requests pending
  };

  // `reader` is one of readers_.
  Stride stride_of(const Transaction& tx, const Reader& reader) const;
  bool was_dropped(const Transaction& tx, const Inode& inode, BlockIndex index) const;
  std::vector<AheadRequest> extend(const Transaction& tx, Reader& reader, Stride stride,
                                   const Inode& inode, BlockRange range);

  // The request that holds block `index`; moves `index` past it.
  std::optional<AheadRequest> request_from(const Transaction& tx, const Inode& inode,
                                           BlockIndex& index, uint64_t max_blocks);

  Parts& parts_;
  std::deque<Reader> readers_;  // the most recent first
  uint64_t blocks_read_ = 0;
};

}  // namespace tracklfs::lfs
