#pragma once

#include <array>
#include <deque>
#include <optional>
#include <vector>

#include "base/random.hpp"
#include "lfs/format/cluster.hpp"
#include "lfs/store/block_cache.hpp"

namespace tracklfs::lfs {

struct DirtyBlock {
  std::shared_ptr<Block> block;  // metadata changes in place; data is replaced whole
  Content content = Content::kMetadata;
  Pointer replaced{};   // the last version that was not dirty; a hole if there was none
  bool moved = false;   // dirty only because the cleaner wants it elsewhere
  bool twinned = true;  // of metadata: it may be written twice
  // Of the whole block, if that is known. It has no dirty children then.
  std::optional<uint32_t> checksum;
  bool examined = false;                   // of data: compressing it has been tried
  std::shared_ptr<const Cluster> cluster;  // that it went into, if that paid
};

// The blocks that have no address yet. A dirty pointer names a slot here, with a random token, so
// that nothing read from a disk can pass for one.
class DirtyBlocks {
 public:
  // A block that is read outside the store's lock. A change meanwhile goes to a copy.
  struct Loan {
    Pointer name{};
    BlockRef block;
    uint32_t checksum = 0;
  };

  Pointer add(DirtyBlock block);
  bool holds(const Pointer& pointer) const {
    return pointer.is_dirty() && pointer.address < slots_.size() &&
           slots_[pointer.address].name == pointer;
  }
  // Throws EIO for a pointer that add() did not make.
  const DirtyBlock& at(const Pointer& pointer) const;
  DirtyBlock& edit(const Pointer& pointer);
  DirtyBlock remove(const Pointer& pointer);

  // Does nothing if the block is gone.
  void note_examined(const Pointer& pointer, std::shared_ptr<const Cluster> cluster);

  // These pass over the blocks that are lent already, or whose checksums are known.
  void lend(const Pointer& pointer, std::vector<Loan>& loans);
  void lend_data(std::vector<Loan>& loans);
  // Keeps the checksums of those that have not changed.
  void take_back(const std::vector<Loan>& loans);

  uint64_t count(Content content) const { return counts_[static_cast<size_t>(content)]; }
  uint64_t count() const { return counts_[0] + counts_[1]; }
  uint64_t twinned_count() const { return twinned_count_; }

 private:
  struct Slot {
    Pointer name{};
    DirtyBlock block;
    bool lent = false;
  };

  Slot& slot_of(const Pointer& pointer);

  std::deque<Slot> slots_;
  std::vector<uint64_t> free_slots_;
  std::array<uint64_t, 2> counts_{};
  uint64_t twinned_count_ = 0;
  Random tokens_{entropy()};
};

}  // namespace tracklfs::lfs
