#include "lfs/store/dirty_blocks.hpp"

namespace tracklfs::lfs {

Pointer DirtyBlocks::add(DirtyBlock block) {
  if (free_slots_.empty()) {
    free_slots_.push_back(slots_.size());
    slots_.emplace_back();
  }
  const uint64_t slot = free_slots_.back();
  free_slots_.pop_back();
  const uint64_t token = tokens_.next();
  const Pointer name{slot, Pointer::Kind::kDirty, 0, static_cast<uint32_t>(token),
                     static_cast<uint32_t>(token >> 32)};
  ++counts_[static_cast<size_t>(block.content)];
  twinned_count_ += block.content == Content::kMetadata && block.twinned ? 1 : 0;
  slots_[slot] = {name, std::move(block)};
  return name;
}

const DirtyBlock& DirtyBlocks::at(const Pointer& pointer) const {
  if (pointer.address >= slots_.size() || slots_[pointer.address].name != pointer) {
    fail(EIO, "a block pointer is malformed");
  }
  return slots_[pointer.address].block;
}

DirtyBlock DirtyBlocks::remove(const Pointer& pointer) {
  DirtyBlock block = std::move(at(pointer));
  --counts_[static_cast<size_t>(block.content)];
  twinned_count_ -= block.content == Content::kMetadata && block.twinned ? 1 : 0;
  slots_[pointer.address].name = {};
  free_slots_.push_back(pointer.address);
  return block;
}

}  // namespace tracklfs::lfs
