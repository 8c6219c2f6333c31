#pragma once

#include <map>
#include <vector>

#include "lfs/parts.hpp"
#include "lfs/store/tree.hpp"
#include "lfs/upkeep/live_block.hpp"

namespace tracklfs::lfs {

// One search of a volume for singles: blocks that should have a twin, and lie in no pair of
// segments. The volume may change meanwhile, since whatever is written gets its twin. Call it
// outside transactions, from one thread at a time.
class SingleFinder {
 public:
  explicit SingleFinder(Parts& parts);

  // The singles among the next few blocks. Their contents are not read.
  std::vector<LiveBlock> next();
  bool is_finished() const { return finished_; }
  uint64_t inodes_searched() const { return inodes_searched_; }

  // Once it is finished and all that it found has been moved: has the next checkpoint say that no
  // single is left, unless damage hid some, or new ones have been written since it began.
  void declare_complete();

 private:
  // These are false if they stopped early.
  bool search_tree(const Transaction& tx);
  bool search(const Transaction& tx, Entries entries, Content leaves, const Owner& parent);
  void go_to_next_tree(const Transaction& tx);

  Parts& parts_;
  const uint64_t singles_written_before_;
  Owner tree_{TreeKind::kInodeTable};
  BlockIndex resume_at_;
  uint64_t blocks_left_ = 0;  // to look at, in this call
  std::map<Owner, LiveBlock> found_;
  uint64_t inodes_searched_ = 0;
  bool met_damage_ = false;
  bool finished_ = false;
};

}  // namespace tracklfs::lfs
