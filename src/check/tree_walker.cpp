#include "check/tree_walker.hpp"

namespace tracklfs::check {

TreeWalker::TreeWalker(lfs::Volume& volume)
    : volume_(volume),
      area_(volume.shape().segment_area),
      reads_left_(2 * std::min(area_.sectors, volume.device().info().whole().sectors) /
                  kSectorsPerBlock) {}

TreeWalker::Result TreeWalker::walk(lfs::Entries root, const lfs::Owner& owner,
                                    const Visitor& visitor) {
  Result result;
  result.counts = walk(root, owner, visitor, result);
  return result;
}

std::vector<TreeWalker::Child> TreeWalker::fetch(lfs::Entries entries, bool with_blocks) {
  std::vector<Child> children(entries.size());
  raw_.store.transact([&](const lfs::Transaction& tx) {
    for (size_t slot = 0; slot < entries.size(); ++slot) {
      const lfs::Pointer& pointer = entries.pointer(slot);
      if (tx.dirty().holds(pointer)) {
        children[slot] = {.block = tx.find(pointer), .sound = true};
      } else {
        const lfs::Location location = tx.locate(pointer);
        children[slot] = {
            .location = location,
            .sound = pointer.kind == lfs::Pointer::Kind::kReserved ||
                     (location.is_block_in(area_) && !(with_blocks && pointer.is_packed()))};
      }
    }
  });

  std::vector<lfs::BlockRead> reads;
  std::vector<Child*> readers;
  for (size_t slot = 0; with_blocks && slot < entries.size() && reads_left_ > 0; ++slot) {
    if (entries.pointer(slot).kind == lfs::Pointer::Kind::kStored) {
      --reads_left_;
      const std::shared_ptr<lfs::Block> block = lfs::allocate_block();
      children[slot].block = block;
      reads.push_back({children[slot].location, *block});
      readers.push_back(&children[slot]);
    }
  }
  raw_.reader.read(reads, lfs::BlockReader::Neighbours::kRelated);
  for (size_t index = 0; index < reads.size(); ++index) {
    if (!reads[index].intact) {
      readers[index]->block = nullptr;
    }
  }
  return children;
}

lfs::BlockCounts TreeWalker::walk(lfs::Entries entries, const lfs::Owner& parent,
                                  const Visitor& visitor, Result& result) {
  lfs::BlockCounts counts;
  if (all_zero(entries.bytes)) {
    return counts;
  }
  const std::vector<Child> children = fetch(entries, entries.level > 0 || visitor.read);
  for (size_t slot = 0; slot < entries.size(); ++slot) {
    lfs::Owner owner = parent;
    owner.level = entries.level;
    owner.index += slot * entries.blocks_each();
    if (!entries.pointer(slot).is_hole()) {
      counts += visit(entries, slot, children[slot], owner, visitor, result);
    } else if (!all_zero(entries.bytes.subspan(slot * entries.stride(), entries.stride()))) {
      result.fixes.push_back({Fix::Kind::kCut, owner});
    }
  }
  return counts;
}

lfs::BlockCounts TreeWalker::visit(lfs::Entries entries, size_t slot, const Child& child,
                                   const lfs::Owner& owner, const Visitor& visitor,
                                   Result& result) {
  const lfs::Pointer& pointer = entries.pointer(slot);
  const bool in_file = !visitor.read;
  const bool is_data = in_file && entries.level == 0;
  lfs::BlockCounts counts{1, entries.level > 0 ? 1U : 0U};

  if (in_file && pointer.is_lost()) {
    result.lost_earlier = true;
  } else if (is_data ? !child.sound : !child.block) {
    if (entries.level > 0 && child.sound && pointer.is_stored()) {
      result.lost_nodes.push_back({owner, entries.branch(slot)});
    }
    if (pointer.is_stored() && !entries.repeats(slot)) {
      result.damaged.emplace_back(owner, pointer);
    }
    const bool matters = in_file && owner.index < visitor.end;
    result.fixes.push_back({matters ? Fix::Kind::kLose : Fix::Kind::kCut, owner, counts});
    return matters ? counts : lfs::BlockCounts{};
  } else if (is_data && pointer.has_contents() && owner.index >= visitor.end) {
    counts.blocks = 0;
  } else if (entries.level > 0) {
    counts = walk({*child.block, entries.level - 1}, owner, visitor, result);
    ++counts.index_nodes;
  } else if (!in_file) {
    visitor.read(owner.index, *child.block);
  } else {
    counts = lfs::counts_of(entries, slot);  // only a cluster's last blocks can lie beyond the end
  }

  if (counts.blocks == 0) {
    result.fixes.push_back({Fix::Kind::kCut, owner});
    return {};
  }
  if (pointer.is_stored() && !entries.repeats(slot)) {
    visitor.stored(pointer, child.location, owner, entries.sharers(slot));
  }
  if (entries.level > 0 && entries.branch(slot).counts() != counts) {
    result.fixes.push_back({Fix::Kind::kRecount, owner, counts});
  }
  return counts;
}

}  // namespace tracklfs::check
