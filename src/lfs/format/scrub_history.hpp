// What a volume remembers of scrubbing. All zeros mean that it has never been scrubbed.
#pragma once

#include <utility>

#include "lfs/format/pointer.hpp"

namespace tracklfs::lfs {

// Which blocks of the files' contents an unfinished scrub has found sound. It goes by births and
// places in files, so it stays true while blocks move, and snapshots come and go.
struct ScrubBookmark {
  le64s saved_seconds;  // 0 if there is no such scrub
  le64 checked_blocks;  // only to show how far it is
  le32 all_through;     // every block that was born by this generation,
  le32 some_through;    // and of those born by this one, all before the next two
  le64 inode;
  le64 block;

  std::pair<uint64_t, uint64_t> place() const { return {inode.value(), block.value()}; }

  static bool concerns(const Owner& owner) {
    return owner.tree == TreeKind::kContents && owner.level == 0;
  }
  bool covers(const Owner& owner, const Pointer& pointer) const {
    return concerns(owner) && (pointer.birth <= all_through ||
                               (pointer.birth <= some_through &&
                                std::pair(owner.inode.value, owner.index.value) < place()));
  }
  bool is_as_far_as(const ScrubBookmark& other) const {
    return all_through >= other.some_through ||
           (all_through >= other.all_through && place() >= other.place());
  }
};

struct ScrubHistory {
  // Of the last one that finished.
  le64s finished_seconds;
  le64 checked_blocks;
  le32 findings;
  le32 repaired_blocks;

  ScrubBookmark unfinished;
};
static_assert(sizeof(ScrubHistory) == 64);

}  // namespace tracklfs::lfs
