#include "lfs/store/forwards.hpp"

#include <algorithm>

namespace tracklfs::lfs {
namespace {

constexpr BlockIndex kRootNode{0};
constexpr size_t kForwardsPerNode = std::tuple_size_v<decltype(ForwardNode::entries)>;
// A little less than a node, so that a merge is not undone by the next insertion.
constexpr size_t kMaxMergedForwards = kForwardsPerNode - 15;
constexpr unsigned kMaxForwardHeight = 8;

[[noreturn]] void fail_malformed_forwards() {
  fail(EIO, "the forwarding table is malformed");
}

const ForwardNode& checked_node(const Block& block) {
  const auto& node = view_as<ForwardNode>(block);
  if (node.count > kForwardsPerNode || node.height > kMaxForwardHeight ||
      (node.count == 0 && node.height > 0)) {
    fail_malformed_forwards();
  }
  return node;
}

// Where `name` is in a leaf, or would go.
size_t slot_in_leaf(const ForwardNode& leaf, BlockName name) {
  return std::ranges::lower_bound(leaf.used(), name, {}, &Forward::name) - leaf.used().begin();
}

size_t slot_of_child(const ForwardNode& node, BlockName name) {
  const std::span<const Forward> later = node.used().subspan(1);
  return std::ranges::upper_bound(later, name, {}, &Forward::name) - later.begin();
}

BlockIndex index_of_child(const ForwardNode& node, size_t slot) {
  return {node.entries[slot].target};
}

}  // namespace

const ForwardNode* ForwardReader::root() const {
  const Block* block = TreeReader(tx_, tx_.state().forwards).read(kRootNode);
  return block != nullptr ? &checked_node(*block) : nullptr;
}

const ForwardNode& ForwardReader::child(const ForwardNode& parent, size_t slot) const {
  const Block* block = TreeReader(tx_, tx_.state().forwards).read(index_of_child(parent, slot));
  if (block == nullptr || checked_node(*block).height + 1 != parent.height) {
    fail_malformed_forwards();
  }
  return view_as<ForwardNode>(*block);
}

std::optional<Sector> ForwardReader::find(BlockName name) const {
  const ForwardNode* node = may_have(name) ? root() : nullptr;
  if (node == nullptr) {
    return std::nullopt;
  }
  while (node->height > 0) {
    node = &child(*node, slot_of_child(*node, name));
  }
  const size_t slot = slot_in_leaf(*node, name);
  if (slot == node->count || node->entries[slot].name() != name) {
    return std::nullopt;
  }
  return Sector{node->entries[slot].target};
}

std::vector<BlockIndex> ForwardReader::way_to(BlockName name) const {
  std::vector<BlockIndex> way{kRootNode};
  for (const ForwardNode* node = root(); node != nullptr && node->height > 0;) {
    const size_t slot = slot_of_child(*node, name);
    way.push_back(index_of_child(*node, slot));
    node = &child(*node, slot);
  }
  return way;
}

TreeWriter ForwardWriter::blocks() {
  return {tx_, tx_.state().forwards};
}

ForwardNode& ForwardWriter::edit(BlockIndex index) {
  return tx_.change(edit_as<ForwardNode>(blocks().edit(index)));
}

Forward ForwardWriter::add_node(unsigned height, std::span<const Forward> entries) {
  const BlockIndex index = TreeReader(tx_, tx_.state().forwards).next_hole(kRootNode + 1);
  ForwardNode& node = edit(index);
  node.count = static_cast<uint16_t>(entries.size());
  node.height = static_cast<uint8_t>(height);
  std::ranges::copy(entries, node.entries.begin());
  return Forward::of(entries.front().name(), index.value);
}

std::optional<Forward> ForwardWriter::insert_at(BlockIndex index, size_t slot, Forward forward) {
  ForwardNode& node = edit(index);
  if (node.count < kForwardsPerNode) {
    std::shift_right(&node.entries[slot], &node.entries[node.count] + 1, 1);
    node.entries[slot] = forward;
    ++node.count;
    return std::nullopt;
  }
  std::vector<Forward> all(node.entries.begin(), node.entries.end());
  all.insert(all.begin() + static_cast<ptrdiff_t>(slot), forward);
  const size_t half = all.size() / 2;
  node = {.count = static_cast<uint16_t>(half), .height = node.height};
  std::copy_n(all.begin(), half, node.entries.begin());
  return add_node(node.height, std::span(all).subspan(half));
}

std::optional<Forward> ForwardWriter::insert_below(BlockIndex index, const ForwardNode& node,
                                                   Forward forward) {
  if (node.height > 0) {
    const size_t slot = slot_of_child(node, forward.name());
    const std::optional<Forward> right =
        insert_below(index_of_child(node, slot), child(node, slot), forward);
    return right ? insert_at(index, slot + 1, *right) : std::nullopt;
  }
  const size_t slot = slot_in_leaf(node, forward.name());
  if (slot == node.count || node.entries[slot].name() != forward.name()) {
    return insert_at(index, slot, forward);
  }
  tx_.change(edit_as<ForwardNode>(blocks().edit(index)).entries[slot]) = forward;
  return std::nullopt;
}

void ForwardWriter::set(BlockName name, Sector target) {
  const ForwardNode& top = root() != nullptr ? *root() : edit(kRootNode);
  if (const auto right = insert_below(kRootNode, top, Forward::of(name, target.value))) {
    ForwardNode& old = edit(kRootNode);
    const Forward left = add_node(old.height, old.used());
    old = {.count = 2, .height = static_cast<uint8_t>(old.height + 1), .entries = {left, *right}};
  }
  if (le32& through = tx_.state().snapshots.forwarded_through; name.birth > through) {
    tx_.change(through) = name.birth;
  }
}

void ForwardWriter::erase_at(BlockIndex index, size_t slot) {
  ForwardNode& node = edit(index);
  std::shift_left(&node.entries[slot], node.entries.data() + node.count, 1);
  node.entries[--node.count] = {};
}

// Drops a child that is empty, or joins one that is small to its neighbour.
void ForwardWriter::tidy_child(BlockIndex index, const ForwardNode& node, size_t slot) {
  const auto& shrunk =
      view_as<ForwardNode>(*TreeReader(tx_, tx_.state().forwards).read(index_of_child(node, slot)));
  if (shrunk.count > 0) {
    if (shrunk.count >= kForwardsPerNode / 2 || node.count == 1) {
      return;
    }
    slot = std::max<size_t>(slot, 1);
    const ForwardNode& right = child(node, slot);
    if (child(node, slot - 1).count + right.count > kMaxMergedForwards) {
      return;
    }
    ForwardNode& left = edit(index_of_child(node, slot - 1));
    std::ranges::copy(right.used(), &left.entries[left.count]);
    if (left.height > 0) {
      left.entries[left.count] = Forward::of(node.entries[slot].name(), right.entries[0].target);
    }
    left.count += right.count;
  }
  blocks().erase(index_of_child(node, slot));
  erase_at(index, slot);
}

void ForwardWriter::erase_below(BlockIndex index, const ForwardNode& node, BlockName name) {
  if (node.height == 0) {
    erase_at(index, slot_in_leaf(node, name));
    return;
  }
  const size_t slot = slot_of_child(node, name);
  erase_below(index_of_child(node, slot), child(node, slot), name);
  tidy_child(index, node, slot);
}

void ForwardWriter::erase(BlockName name) {
  if (!find(name)) {
    return;
  }
  erase_below(kRootNode, *root(), name);
  // A root above the leaves has two children or more, so it is never left empty.
  while (root()->height > 0 && root()->count == 1) {
    const BlockIndex only = index_of_child(*root(), 0);
    const ForwardNode heir = child(*root(), 0);
    edit(kRootNode) = heir;
    blocks().erase(only);
  }
  if (root()->count == 0) {
    blocks().erase(kRootNode);
    tx_.change(tx_.state().snapshots.forwarded_through) = 0;
  }
}

}  // namespace tracklfs::lfs
