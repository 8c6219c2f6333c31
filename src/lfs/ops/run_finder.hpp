#pragma once

#include <vector>

#include "lfs/format/inode.hpp"
#include "lfs/store/tree.hpp"

namespace tracklfs::lfs {

// Stored sectors of a file, and the first block that they hold.
struct FilePiece {
  BlockIndex index;
  Extent extent;
};

// Blocks that lie in the order of their file, so that one request can read them.
struct FileRun {
  Extent extent;
  Sector last;                       // where the last of them begins
  BlockIndex end;                    // where the next run may begin
  uint64_t own_sectors = 0;          // those of `extent` that are no gaps
  std::vector<FilePiece> skipped{};  // blocks in between that lie elsewhere
};

// Divides a file into its line, the long runs that a scan streams, and strays: blocks that
// overwrites have taken out of the line, and runs that are too short to be worth a seek. It goes by
// the sectors that each pointer has: there may be none, or the same as its neighbour's. Everything
// may miss.
class RunFinder {
 public:
  // A missing index node is fetched with those that follow it, up to `nodes_at_once`.
  RunFinder(const Transaction& tx, const Inode& inode, uint64_t segment_sectors,
            uint64_t nodes_at_once);

  BlockIndex end_of_file() const { return end_; }
  Location locate(BlockIndex index);

  // These take a block that has sectors. The line was last seen to end at `line_end`.
  bool is_stray(BlockIndex first, Sector line_end);
  FileRun line_from(BlockIndex first, Extent within, uint64_t max_sectors);
  // The stray, with those that follow it directly both in the file and on the disk.
  FileRun strays_from(BlockIndex first);

 private:
  struct Tolerance {
    uint64_t gap_sectors;
    uint64_t skipped_sectors;  // in a row
  };

  FileRun follow(BlockIndex first, Extent within, uint64_t max_sectors, Tolerance tolerance);
  void load_node_above(BlockIndex index) const;

  const Transaction& tx_;
  const TreeReader tree_;
  const BlockIndex end_;
  const uint64_t segment_sectors_;
  const uint64_t nodes_at_once_;
  uint64_t loaded_node_ = UINT64_MAX;
};

}  // namespace tracklfs::lfs
