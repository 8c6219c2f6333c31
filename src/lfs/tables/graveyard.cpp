#include "lfs/tables/graveyard.hpp"

#include "base/log.hpp"

namespace lfs {
namespace {

using GraveyardBlock = std::array<GraveyardEntry, kGraveyardEntriesPerBlock>;

}  // namespace

GraveyardEntry Graveyard::at(uint64_t position) const {
  const Block* block =
      TreeReader(tx_, tx_.state().graveyard).read({position / kGraveyardEntriesPerBlock});
  const GraveyardEntry entry =
      block != nullptr ? view_as<GraveyardBlock>(*block)[position % kGraveyardEntriesPerBlock]
                       : GraveyardEntry{};
  if (!entry.pointer.is_stored() || entry.level == 0 || entry.level > kMaxLevel) {
    fail(EIO, "the list of deleted blocks is malformed");
  }
  return entry;
}

GraveyardEntry& Graveyard::edit(uint64_t position) {
  Block& block =
      TreeWriter(tx_, tx_.state().graveyard).edit({position / kGraveyardEntriesPerBlock});
  return tx_.change(edit_as<GraveyardBlock>(block)[position % kGraveyardEntriesPerBlock]);
}

void Graveyard::push(const Pointer& node, unsigned level) {
  edit(tx_.edit_totals().graveyard_entries++) = {node, static_cast<uint8_t>(level)};
}

void Graveyard::pop() {
  const uint64_t position = --tx_.edit_totals().graveyard_entries;
  if (position % kGraveyardEntriesPerBlock == 0) {
    TreeWriter(tx_, tx_.state().graveyard).erase({position / kGraveyardEntriesPerBlock});
  } else {
    edit(position) = {};
  }
}

void Graveyard::set_aside(uint64_t position) {
  const uint64_t bottom = tx_.edit_unreadable_graveyard_entries()++;
  if (bottom != position) {
    std::swap(edit(bottom), edit(position));
  }
}

void Graveyard::erase(TreeWriter tree, BlockIndex first, BlockIndex end) {
  tree.erase(first, end, [this](const Pointer& node, unsigned level) { push(node, level); });
}

void Graveyard::reclaim_one() {
  const uint64_t top = tx_.totals().graveyard_entries - 1;
  const GraveyardEntry entry = at(top);
  Entries children;
  try {
    children = {tx_.read(entry.pointer), entry.level - 1U};
  } catch (const Error& error) {
    set_aside(top);
    log(Severity::kWarning,
        "{}; the deleted space under it comes back once it can be read, or with fsck.lfs -y",
        error.what());
    return;
  }
  pop();
  for (size_t slot = 0; slot < children.size(); ++slot) {
    const Pointer& child = children.pointer(slot);
    if (child.is_stored()) {
      children.level == 0 ? tx_.release(child) : push(child, children.level);
    }
  }
  tx_.release(entry.pointer);
}

}  // namespace lfs
