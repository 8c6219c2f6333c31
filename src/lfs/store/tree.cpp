#include "lfs/store/tree.hpp"

#include <algorithm>

#include "lfs/store/twinning.hpp"

namespace tracklfs::lfs {
namespace {

unsigned checked_level(unsigned level) {
  if (level > kMaxLevel) {
    fail(EIO, "a block map is malformed");
  }
  return level;
}

// What a block adds to its tree, with its cluster's charge or without.
BlockCounts counts_of_leaf(const Pointer& pointer, bool with_charge) {
  if (!pointer.is_packed()) {
    return {.blocks = pointer.is_hole() ? 0U : 1U};
  }
  const uint64_t charge = with_charge ? charge_of_sectors(pointer.stored_sectors) : 0;
  return {.blocks = 1, .saved_bytes = int64_t{kBlockBytes} - static_cast<int64_t>(charge)};
}

bool is_alone(MutableEntries leaves, size_t slot) {
  return !leaves.pointer(slot).is_compressed() || leaves.sharers(slot).count() == 1;
}

// So that the store can fetch the block's neighbours. The volume's own tables are read sparingly,
// and gather their misses themselves.
void note_place(Miss& miss, const Transaction& tx, const le8& level, Bytes entries,
                BlockIndex index) {
  if (!tx.state().is_unversioned_root(level)) {
    miss.place = {{.level = level}, index};
    copy_bytes(miss.place->root.bytes, entries);
  }
}

}  // namespace

BlockCounts counts_of(Entries entries, size_t slot) {
  return entries.level > 0 ? entries.branch(slot).counts()
                           : counts_of_leaf(entries.pointer(slot), !entries.repeats(slot));
}

BlockCounts counts_of(Entries entries) {
  BlockCounts counts;
  for (size_t slot = 0; slot < entries.size(); ++slot) {
    counts += counts_of(entries, slot);
  }
  return counts;
}

TreeReader::TreeReader(const Transaction& tx, Root root)
    : tx_(tx),
      root_(root.level == kInlineLevel ? Entries{}
                                       : Entries{root.bytes, checked_level(root.level)}),
      root_level_(&root.level) {}

const Block& TreeReader::read_towards(BlockIndex index, const Pointer& pointer) const {
  try {
    return tx_.read(pointer);
  } catch (Miss& miss) {
    if (root_level_ != nullptr) {
      note_place(miss, tx_, *root_level_, root_.bytes, index);
    }
    throw;
  }
}

Pointer TreeReader::find(BlockIndex index, unsigned level) const {
  if (level > root_.level || index.value >= root_.reach()) {
    return {};
  }
  Entries entries = root_;
  for (uint64_t offset = index.value;;) {
    const Pointer& pointer = entries.pointer(offset / entries.blocks_each());
    if (entries.level == level || pointer.is_hole() || pointer.is_lost()) {
      return pointer;
    }
    offset %= entries.blocks_each();
    entries = {read_towards(index, pointer), entries.level - 1};
  }
}

const Block* TreeReader::read(BlockIndex index) const {
  const Pointer pointer = find(index);
  return pointer.is_hole() ? nullptr : &read_towards(index, pointer);
}

std::optional<uint64_t> TreeReader::search(Entries entries, uint64_t from, bool present) const {
  const uint64_t each = entries.blocks_each();
  for (uint64_t slot = from / each; slot < entries.size(); ++slot) {
    const uint64_t base = slot * each;
    const uint64_t start = std::max(from, base);
    const Pointer& pointer = entries.pointer(slot);
    if (pointer.is_hole() || pointer.is_lost() || entries.level == 0 ||
        entries.branch(slot).blocks == each) {
      if (pointer.is_hole() != present) {
        return start;
      }
    } else if (const auto found =
                   search({tx_.read(pointer), entries.level - 1}, start - base, present)) {
      return base + *found;
    }
  }
  return std::nullopt;
}

std::optional<BlockIndex> TreeReader::next_present(BlockIndex from) const {
  const std::optional<uint64_t> found = search(root_, from.value, true);
  return found ? std::optional(BlockIndex{*found}) : std::nullopt;
}

BlockIndex TreeReader::next_hole(BlockIndex from) const {
  return {search(root_, from.value, false).value_or(std::max(from.value, root_.reach()))};
}

// Empty where a whole index node is missing.
std::span<const Pointer> TreeReader::span_around(BlockIndex index) const {
  Entries leaves = root_;
  if (root_.level > 0) {
    const Pointer node = find(index, 1);
    if (node.is_hole() || node.is_lost()) {
      return {};
    }
    leaves = {tx_.read(node), 0};
    index.value %= blocks_under(1);
  }
  const uint64_t first = cluster_start(index).value;
  if (first >= leaves.size()) {
    return {};
  }
  return {&leaves.pointer(first), std::min(kClusterBlocks, leaves.size() - first)};
}

Members TreeReader::members(BlockIndex index, const Pointer& pointer) const {
  Members members;
  size_t place = 0;
  for (const Pointer& each : span_around(index)) {
    members[place++] = each == pointer;
  }
  return members;
}

std::optional<BlockIndex> TreeReader::find_cluster(BlockIndex index, Extent extent) const {
  BlockIndex member = cluster_start(index);
  for (const Pointer& pointer : span_around(index)) {
    if (pointer.is_compressed() && pointer.stored_sectors == extent.sectors &&
        tx_.locate(pointer).extent == extent) {
      return member;
    }
    ++member;
  }
  return std::nullopt;
}

MutableEntries TreeWriter::root() const {
  return {entries_, checked_level(level_)};
}

BlockTraits TreeWriter::traits_at(unsigned level) const {
  return {is_twinned(content_, level), versioned_};
}

void TreeWriter::count_in_totals(BlockCounts added) {
  Totals& totals = tx_.edit_totals();
  (content_ == Content::kData ? totals.data_blocks : totals.metadata_blocks) += added.blocks;
  totals.metadata_blocks += added.index_nodes;
  if (le64s& saved = tx_.state().saved_bytes; added.saved_bytes != 0) {
    // Unsigned, since a damaged volume may claim anything.
    tx_.change(saved) = static_cast<int64_t>(static_cast<uint64_t>(saved.value()) +
                                             static_cast<uint64_t>(added.saved_bytes));
  }
}

void TreeWriter::grow_to_reach(BlockIndex index) {
  while (index.value >= root().reach()) {
    if (!all_zero(entries_)) {
      BlockCounts counts = reader().counts();
      ++counts.index_nodes;
      auto node = std::make_shared<Block>();
      copy_bytes(*node, entries_);
      tx_.will_change(entries_);
      zero_bytes(entries_);
      edit_as<Branch>(entries_) = Branch::of(tx_.add_dirty({std::move(node)}), counts);
      tx_.edit_totals().metadata_blocks += 1;
    }
    tx_.change(level_) += 1;
  }
}

void TreeWriter::count_in(const Path& path, BlockCounts added) {
  for (Branch* branch : std::span(path.branches).first(path.depth)) {
    if (branch->index_nodes + added.index_nodes > UINT32_MAX) {
      fail(EFBIG);
    }
    tx_.change(*branch).add(added);
  }
  count_in_totals(added);
}

TreeWriter::Path TreeWriter::descend(BlockIndex index, unsigned level) {
  grow_to_reach(index);
  Path path;
  MutableEntries entries = root();
  uint64_t offset = index.value;
  while (entries.level > level) {
    Branch& branch = entries.branch(offset / entries.blocks_each());
    path.branches[path.depth++] = &branch;
    if (branch.pointer.is_hole()) {
      count_in(path, {.index_nodes = 1});
    }
    offset %= entries.blocks_each();
    try {
      entries = {tx_.make_dirty(branch.pointer, traits_at(entries.level)), entries.level - 1};
    } catch (Miss& miss) {
      note_place(miss, tx_, level_, entries_, index);
      throw;
    }
  }
  path.entries = entries;
  path.slot = offset / entries.blocks_each();
  path.pointer = &entries.pointer(path.slot);
  return path;
}

Block& TreeWriter::edit(BlockIndex index) {
  const Path path = descend(index, 0);
  if (path.pointer->is_hole()) {
    count_in(path, {.blocks = 1});
  }
  return tx_.make_dirty(*path.pointer, traits_at(0));
}

// Makes a hole, and returns what the tree has lost. A cluster goes with the last of its blocks.
BlockCounts TreeWriter::drop(MutableEntries leaves, size_t slot) {
  const bool is_last = is_alone(leaves, slot);
  const Pointer pointer = std::exchange(tx_.change(leaves.pointer(slot)), {});
  if (is_last) {
    tx_.release(pointer, traits_at(0));
  }
  return counts_of_leaf(pointer, is_last);
}

void TreeWriter::replace(const Path& path, const Pointer& pointer) {
  BlockCounts added = -drop(path.entries, path.slot);
  *path.pointer = pointer;
  added += counts_of_leaf(pointer, is_alone(path.entries, path.slot));
  if (added != BlockCounts{}) {
    count_in(path, added);
  }
}

void TreeWriter::count_saving(BlockIndex index, int64_t saved_bytes) {
  count_in(descend(index, 0), {.saved_bytes = saved_bytes});
}

void TreeWriter::set(BlockIndex index, const Pointer& pointer) {
  replace(descend(index, 0), pointer);
}

void TreeWriter::put(BlockIndex index, std::shared_ptr<Block> block,
                     std::shared_ptr<const Cluster> cluster) {
  const Path path = descend(index, 0);
  const Pointer& old = *path.pointer;
  const Pointer replaced = old.is_dirty() ? tx_.dirty().at(old).replaced : old;
  replace(path, tx_.add_dirty({.block = std::move(block),
                               .content = content_,
                               .replaced = replaced,
                               .examined = cluster != nullptr,
                               .cluster = std::move(cluster)}));
}

void TreeWriter::reserve(BlockIndex first, BlockIndex end) {
  for (BlockIndex index = reader().next_hole(first); index < end;
       index = reader().next_hole(index)) {
    const Path path = descend(index, 0);
    const uint64_t width = path.depth == 0 ? root().size() : blocks_under(1);
    const std::span run(path.pointer, std::min(end - index, width - index.value % width));
    tx_.will_change(std::as_writable_bytes(run));
    uint64_t added = 0;
    for (Pointer& pointer : run) {
      if (pointer.is_hole()) {
        pointer = Pointer::reserved();
        ++added;
      }
    }
    count_in(path, {.blocks = added});
    index += run.size();
  }
}

DirtyBlock& TreeWriter::touch(BlockIndex index, unsigned level) {
  Pointer& pointer = *descend(index, level).pointer;
  tx_.make_dirty(pointer, traits_at(level));
  return tx_.dirty_block(pointer);
}

void TreeWriter::erase(BlockIndex index) {
  erase(index, index + 1, {});  // one block never covers a whole index node
}

void TreeWriter::erase(BlockIndex first, BlockIndex end, const Detach& detach) {
  if (first >= end) {
    return;
  }
  count_in_totals(-erase_from(root(), first.value, end.value, detach));
  if (all_zero(entries_)) {
    tx_.change(level_) = 0;
  }
}

BlockCounts TreeWriter::erase_from(MutableEntries entries, uint64_t first, uint64_t end,
                                   const Detach& detach) {
  BlockCounts removed;
  const uint64_t each = entries.blocks_each();
  for (uint64_t slot = first / each; slot < entries.size() && slot * each < end; ++slot) {
    Pointer& pointer = entries.pointer(slot);
    if (pointer.is_hole()) {
      continue;
    }
    if (entries.level == 0) {
      removed += drop(entries, slot);
      continue;
    }
    Branch& branch = tx_.change(entries.branch(slot));
    const uint64_t base = slot * each;
    if (first > base || end < base + each) {
      const BlockCounts inner =
          erase_from({tx_.make_dirty(pointer, traits_at(entries.level)), entries.level - 1},
                     std::max(first, base) - base, end - base, detach);
      if (inner.blocks < branch.blocks) {
        branch.add(-inner);
        removed += inner;
        continue;
      }
      tx_.release(pointer, traits_at(entries.level));
    } else {
      discard(branch, entries.level, detach);
    }
    removed += branch.counts();
    branch = {};
  }
  return removed;
}

// Frees what is in memory now, and leaves the rest to be read and freed later.
void TreeWriter::discard(const Branch& branch, unsigned level, const Detach& detach) {
  if (branch.pointer.is_stored()) {
    detach(branch, level);
    return;
  }
  if (branch.pointer.is_dirty()) {
    const Entries children{tx_.read(branch.pointer), level - 1};
    for (size_t slot = 0; slot < children.size(); ++slot) {
      if (children.level > 0) {
        discard(children.branch(slot), children.level, detach);
      } else if (!children.repeats(slot)) {
        tx_.release(children.pointer(slot), traits_at(0));
      }
    }
  }
  tx_.release(branch.pointer, traits_at(level));
}

}  // namespace tracklfs::lfs
