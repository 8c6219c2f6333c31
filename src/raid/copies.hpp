// Extents of which every member holds a copy: all of a mirror, and the front of any array.
#pragma once

#include "raid/member_set.hpp"

namespace tracklfs::raid {

// Where `member` keeps its copy of `extent`, piece by piece.
std::vector<Extent> copy_on(const MemberSet& member_set, size_t member, Extent extent);

// Adds what `request`, which is in the array's addresses, means for that member's copy.
void add_for_copy(MemberBatch& batch, const MemberSet& member_set, size_t member,
                  const Drive& drive, const device::IoRequest& request);

// What the active members hold of one extent.
class Copies {
 public:
  // Reads them all at once, and counts the errors.
  Copies(MemberSet& member_set, Extent extent);

  // Empty unless all of that member's copy was read.
  Bytes of(size_t member) const;
  bool was_tried(size_t member) const { return copies_[member].buffer.size() > 0; }
  // Whether each was read, and all are the same.
  bool agree() const;

  // Fills each block of `data` from a member that can read it. Returns how many blocks none can,
  // which are zeros.
  uint64_t piece_together(MutableBytes data);
  // After that, gives each member the blocks that it could not read, and others could.
  void repair_unreadable(Bytes data);

 private:
  struct Copy {
    AlignedBuffer buffer;
    std::vector<bool> has_block;
  };

  uint64_t blocks() const { return divide_up(extent_.sectors, kSectorsPerBlock); }
  Extent extent_of(uint64_t first_block, uint64_t count) const;
  bool any_has(uint64_t block) const;
  void reread_by_block(size_t member);

  MemberSet& member_set_;
  Extent extent_;
  std::vector<Copy> copies_;
};

// Durably writes a member's copy anew, if it takes writes and repairs are on. False otherwise.
bool rewrite_copy(MemberSet& member_set, size_t member, Sector start, Bytes data);

}  // namespace tracklfs::raid
