#pragma once

#include <array>
#include <deque>
#include <utility>
#include <vector>

#include "base/random.hpp"
#include "lfs/store/block_cache.hpp"

namespace tracklfs::lfs {

struct DirtyBlock {
  std::shared_ptr<Block> block;  // metadata changes in place; data is replaced whole
  Content content = Content::kMetadata;
  Pointer replaced{};   // the last version that was not dirty; a hole if there was none
  bool moved = false;   // dirty only because the cleaner wants it elsewhere
  bool twinned = true;  // of metadata: it may be written twice
};

// The blocks that have no address yet. A dirty pointer names a slot here, with a random token, so
// that nothing read from a disk can pass for one.
class DirtyBlocks {
 public:
  Pointer add(DirtyBlock block);
  bool holds(const Pointer& pointer) const {
    return pointer.is_dirty() && pointer.address < slots_.size() &&
           slots_[pointer.address].name == pointer;
  }
  // Throws EIO for a pointer that add() did not make.
  const DirtyBlock& at(const Pointer& pointer) const;
  DirtyBlock& at(const Pointer& pointer) {
    return const_cast<DirtyBlock&>(std::as_const(*this).at(pointer));
  }
  DirtyBlock remove(const Pointer& pointer);

  uint64_t count(Content content) const { return counts_[static_cast<size_t>(content)]; }
  uint64_t count() const { return counts_[0] + counts_[1]; }
  uint64_t twinned_count() const { return twinned_count_; }

 private:
  struct Slot {
    Pointer name{};
    DirtyBlock block;
  };

  std::deque<Slot> slots_;
  std::vector<uint64_t> free_slots_;
  std::array<uint64_t, 2> counts_{};
  uint64_t twinned_count_ = 0;
  Random tokens_{entropy()};
};

}  // namespace tracklfs::lfs
