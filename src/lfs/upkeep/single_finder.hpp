#pragma once

#include <map>
#include <vector>

#include "lfs/parts.hpp"
#include "lfs/store/tree.hpp"
#include "lfs/upkeep/live_block.hpp"

namespace tracklfs::lfs {

// One search of a volume for singles: blocks that should have a twin, and lie in no pair of
// segments. The volume may change meanwhile, since whatever is written gets its twin. The live
// files come first, and then the snapshots, oldest first, so that one that is taken meanwhile has
// its turn. Call it outside transactions, from one thread at a time.
class SingleFinder {
 public:
  explicit SingleFinder(Parts& parts);

  // The singles among the next few blocks. Their contents are not read.
  std::vector<LiveBlock> next();
  bool is_finished() const { return finished_; }
  uint64_t inodes_searched() const { return inodes_searched_; }

  // Once it is finished and all that it found has been moved: has the next checkpoint say that no
  // single is left, unless damage or a receive hid some, or new ones have been written since.
  void declare_complete();

 private:
  // The files that are being searched; none once all have been.
  std::optional<View> current_view(const Transaction& tx);
  // These are false if they stopped early.
  bool search_tree(const Transaction& tx, View view);
  bool search(const Transaction& tx, Entries entries, Content leaves, const Owner& parent);
  void go_to_next_tree(const Transaction& tx, View view);
  std::optional<InodeNumber> next_inode(const Transaction& tx, View view, InodeNumber from) const;
  bool was_searched(const Pointer& pointer) const;
  void start_on(Generation snapshot);

  Parts& parts_;
  const uint64_t singles_written_before_;
  Generation snapshot_ = 0;          // that is being searched; 0 for the live files
  Generation searched_through_ = 0;  // the last snapshot that has been
  Owner tree_{TreeKind::kInodeTable};
  BlockIndex resume_at_;
  uint64_t blocks_left_ = 0;  // to look at, in this call
  std::map<Sector, LiveBlock> found_;
  uint64_t inodes_searched_ = 0;
  bool may_have_missed_ = false;
  bool finished_ = false;
};

}  // namespace tracklfs::lfs
