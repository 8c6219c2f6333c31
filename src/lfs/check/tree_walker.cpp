#include "lfs/check/tree_walker.hpp"

namespace lfs {

TreeWalker::TreeWalker(Parts& parts)
    : parts_(parts),
      area_(parts.super.segment_area()),
      reads_left_(2 * area_.sectors / kSectorsPerBlock) {}

TreeWalker::Result TreeWalker::walk(Entries root, const Owner& owner, const Visitor& visitor) {
  Result result;
  result.counts = walk(root, owner, visitor, result);
  return result;
}

// Whether it leads to a block at all.
bool TreeWalker::is_sound(const Pointer& pointer, bool is_data) {
  if (!pointer.is_dirty()) {
    return (is_data && pointer.kind == Pointer::Kind::kReserved) ||
           (pointer.is_stored() && area_.contains(pointer.extent()));
  }
  return parts_.store.transact([&] { return parts_.store.dirty().holds(pointer); });
}

// The block behind each entry, or null.
std::vector<BlockRef> TreeWalker::fetch(Entries entries) {
  std::vector<BlockRef> blocks(entries.size());
  std::vector<BlockRead> reads;
  std::vector<size_t> slots;
  for (size_t slot = 0; slot < entries.size(); ++slot) {
    const Pointer& pointer = entries.pointer(slot);
    if (pointer.is_dirty() && is_sound(pointer, false)) {
      blocks[slot] = parts_.store.transact([&] { return parts_.store.find(pointer); });
    } else if (pointer.is_stored() && reads_left_ > 0) {
      --reads_left_;
      const std::shared_ptr<Block> block = allocate_block();
      blocks[slot] = block;
      reads.push_back({pointer, *block});
      slots.push_back(slot);
    }
  }
  parts_.reader.read(reads, BlockReader::Neighbours::kRelated);
  for (size_t index = 0; index < reads.size(); ++index) {
    if (!reads[index].intact) {
      blocks[slots[index]] = nullptr;
    }
  }
  return blocks;
}

BlockCounts TreeWalker::walk(Entries entries, const Owner& parent, const Visitor& visitor,
                             Result& result) {
  BlockCounts counts;
  if (all_zero(entries.bytes)) {
    return counts;
  }
  const std::vector<BlockRef> blocks =
      entries.level > 0 || visitor.read ? fetch(entries) : std::vector<BlockRef>();
  for (size_t slot = 0; slot < entries.size(); ++slot) {
    Owner owner = parent;
    owner.level = entries.level;
    owner.index += slot * entries.blocks_each();
    if (!entries.pointer(slot).is_hole()) {
      const Block* block = blocks.empty() ? nullptr : blocks[slot].get();
      const BlockCounts under = visit(entries, slot, block, owner, visitor, result);
      counts.blocks += under.blocks;
      counts.index_nodes += under.index_nodes;
    } else if (!all_zero(entries.bytes.subspan(slot * entries.stride(), entries.stride()))) {
      result.mends.push_back({Mend::Kind::kCut, owner});
    }
  }
  return counts;
}

BlockCounts TreeWalker::visit(Entries entries, size_t slot, const Block* block, const Owner& owner,
                              const Visitor& visitor, Result& result) {
  const Pointer& pointer = entries.pointer(slot);
  const bool in_file = !visitor.read;
  const bool is_data = in_file && entries.level == 0;
  BlockCounts counts{1, entries.level > 0 ? 1U : 0U};

  if (in_file && pointer.is_lost()) {
    result.lost_earlier = true;
  } else if (is_data ? !is_sound(pointer, true) : block == nullptr) {
    const bool matters = in_file && owner.index < visitor.end;
    result.mends.push_back({matters ? Mend::Kind::kLose : Mend::Kind::kCut, owner, counts});
    return matters ? counts : BlockCounts{};
  } else if (is_data && pointer.has_contents() && owner.index >= visitor.end) {
    counts.blocks = 0;
  } else if (entries.level > 0) {
    counts = walk({*block, entries.level - 1}, owner, visitor, result);
    ++counts.index_nodes;
  } else if (!in_file) {
    visitor.read(owner.index, *block);
  }

  if (counts.blocks == 0) {
    result.mends.push_back({Mend::Kind::kCut, owner});
    return {};
  }
  if (pointer.is_stored()) {
    visitor.stored(pointer, owner);
  }
  if (entries.level > 0 && (entries.branch(slot).blocks != counts.blocks ||
                            entries.branch(slot).index_nodes != counts.index_nodes)) {
    result.mends.push_back({Mend::Kind::kRecount, owner, counts});
  }
  return counts;
}

}  // namespace lfs
