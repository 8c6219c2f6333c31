#pragma once

#include <functional>
#include <vector>

#include "check/check.hpp"
#include "lfs/raw_access.hpp"

namespace tracklfs::check {

// Compares blocks on the disk with their checksums, and with the summaries by which the cleaner
// finds their owners. It gathers many and reads them in the disk's order, a segment at a time.
class BlockVerifier {
 public:
  enum class Fault {
    kDamaged,
    kUnlisted,
    // In a pair of segments, whose other one is right.
    kDamagedOnce,
    kUnlistedOnce,
  };

  struct Item {
    lfs::Location location;
    lfs::Owner owner;
    lfs::Pointer pointer{};
    lfs::Generation snapshot = 0;  // in which it was found; 0 for the live files
    lfs::Members members;          // if there are any, a cluster must also unpack to these blocks

    // For progress, which is measured against the live sectors.
    uint64_t stored_blocks() const {
      return pointer.is_compressed() ? divide_up(location.extent.sectors, kSectorsPerBlock) : 1;
    }
  };
  struct Hooks {
    std::function<std::optional<Extent>(Extent block)> segment_of;
    std::function<void(const Item&, Fault)> found;
    std::function<void(uint64_t verified_blocks)> progressed;  // may throw
    PartialVisitor visit_partials;
  };

  BlockVerifier(lfs::Volume& volume, size_t batch_blocks, Hooks hooks)
      : volume_(volume), batch_blocks_(batch_blocks), hooks_(std::move(hooks)) {}

  // True if that has made it verify all that it had gathered.
  bool add(const Item& item);
  void finish();

 private:
  // How many of a block's copies are right, and how many are in a summary.
  struct Tally {
    unsigned intact = 0;
    unsigned listed = 0;
  };

  std::optional<lfs::Summary> summary_at(Extent room, Sector place, Bytes bytes);
  void verify(Extent segment, std::span<const Item> items);
  // Reads the copy of `segment` that starts at `place`. Returns where its last summary ends.
  Sector tally_copy(Extent segment, Sector place, std::span<const Item> items,
                    std::span<Tally> tallies);
  // Has the device verify, and repair, each of its own copies of those blocks and summaries.
  void heal_copies(Extent segment, Sector place, std::span<const Item> items);
  bool is_intact(const Item& item, const lfs::Location& location, Bytes bytes);
  // Whether all its `copies` are sound and listed.
  bool judge(const Item& item, Tally tally, unsigned copies);

  lfs::Volume& volume_;
  lfs::RawAccess raw_{volume_};
  const size_t batch_blocks_;
  const Hooks hooks_;
  std::vector<Item> items_;
  AlignedBuffer buffer_;
  uint64_t verified_ = 0;
};

}  // namespace tracklfs::check
