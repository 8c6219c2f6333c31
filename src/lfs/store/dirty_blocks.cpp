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

DirtyBlocks::Slot& DirtyBlocks::slot_of(const Pointer& pointer) {
  at(pointer);
  return slots_[pointer.address];
}

DirtyBlock& DirtyBlocks::edit(const Pointer& pointer) {
  Slot& slot = slot_of(pointer);
  if (slot.lent) {
    slot.block.block = std::make_shared<Block>(*slot.block.block);
    slot.lent = false;
  }
  slot.block.checksum.reset();
  return slot.block;
}

DirtyBlock DirtyBlocks::remove(const Pointer& pointer) {
  DirtyBlock block = std::move(slot_of(pointer).block);
  --counts_[static_cast<size_t>(block.content)];
  twinned_count_ -= block.content == Content::kMetadata && block.twinned ? 1 : 0;
  slots_[pointer.address].name = {};
  free_slots_.push_back(pointer.address);
  return block;
}

void DirtyBlocks::note_examined(const Pointer& pointer, std::shared_ptr<const Cluster> cluster) {
  if (holds(pointer)) {
    DirtyBlock& block = slot_of(pointer).block;
    block.examined = true;
    block.cluster = std::move(cluster);
  }
}

void DirtyBlocks::lend(const Pointer& pointer, std::vector<Loan>& loans) {
  if (Slot& slot = slot_of(pointer); !slot.lent && !slot.block.checksum) {
    loans.push_back({pointer, slot.block.block});
    slot.lent = true;
  }
}

void DirtyBlocks::lend_data(std::vector<Loan>& loans) {
  loans.reserve(count(Content::kData));
  for (const Slot& slot : slots_) {
    if (slot.name.is_dirty() && slot.block.content == Content::kData && !slot.block.cluster) {
      lend(slot.name, loans);
    }
  }
}

void DirtyBlocks::take_back(const std::vector<Loan>& loans) {
  for (const Loan& loan : loans) {
    if (holds(loan.name) && at(loan.name).block == loan.block) {
      Slot& slot = slot_of(loan.name);
      slot.block.checksum = loan.checksum;
      slot.lent = false;
    }
  }
}

}  // namespace tracklfs::lfs
