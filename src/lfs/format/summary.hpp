// A segment is written in partial segments. Each is a summary, then blocks, then padding.
#pragma once

#include <optional>
#include <vector>

#include "lfs/format/pointer.hpp"
#include "lfs/format/superblock.hpp"

namespace tracklfs::lfs {

struct Summary {
  struct Entry {
    Owner owner;
    Extent extent;
    // Not 0 for a shared block that was moved here. Its owner's incarnation is then not recorded.
    Generation forwarded_birth = 0;
    // Of a cluster, whose owner is the start of its span: the blocks that it was written for.
    Members members;

    Pointer::Kind kind() const {
      if (members.any()) {
        return Pointer::Kind::kCompressed;
      }
      return extent.sectors < kSectorsPerBlock ? Pointer::Kind::kShort : Pointer::Kind::kStored;
    }
  };

  Extent partial;
  uint64_t summary_sectors = 0;
  uint64_t sequence = 0;
  Generation generation = 0;
  std::vector<Entry> entries;  // one for each block or cluster, in order and with no gaps
  Extent segment;              // lets fsck.lfs work out a lost page of the usage table

  // Where the blocks end, and the padding begins.
  Sector blocks_end() const {
    return entries.empty() ? partial.start + summary_sectors : entries.back().extent.end();
  }
  void add(const Owner& owner, uint64_t stored_sectors) {
    entries.push_back({owner, {blocks_end(), stored_sectors}});
  }
};

// The length of the summary of a partial segment that may grow to `room_sectors`, and its most
// blocks.
uint64_t summary_sectors_for(uint64_t room_sectors, const Superblock& super);
uint64_t blocks_fitting(uint64_t room_sectors, const Superblock& super);
// Short blocks may fill a summary before its room is used up.
uint64_t entries_fitting(uint64_t summary_sectors);

// The owner under which summaries list the block that `pointer`, in the place of `owner`, leads to.
inline Owner listed_owner(Owner owner, const Pointer& pointer) {
  owner.index = pointer.is_compressed() ? cluster_start(owner.index) : owner.index;
  return owner;
}

// Fills the first summary_sectors of `out`.
void write_summary(const Summary& summary, const Superblock& super, MutableBytes out);

// None unless `bytes`, read from the start of `room`, begin with an intact summary of a partial
// segment that belongs there and fits.
std::optional<Summary> parse_summary(Bytes bytes, Extent room, const Superblock& super);

}  // namespace tracklfs::lfs
