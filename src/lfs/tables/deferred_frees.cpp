#include "lfs/tables/deferred_frees.hpp"

#include "base/log.hpp"

namespace tracklfs::lfs {
namespace {

using DeferredFreeBlock = std::array<DeferredFree, kDeferredFreesPerBlock>;

}  // namespace

DeferredFree DeferredFrees::at(uint64_t position) const {
  const Block* block =
      TreeReader(tx_, tx_.state().deferred_frees).read({position / kDeferredFreesPerBlock});
  const DeferredFree entry =
      block != nullptr ? view_as<DeferredFreeBlock>(*block)[position % kDeferredFreesPerBlock]
                       : DeferredFree{};
  if (!entry.pointer.is_stored() || entry.level == 0 || entry.level > kMaxLevel) {
    fail(EIO, "the list of deleted blocks is malformed");
  }
  return entry;
}

DeferredFree& DeferredFrees::edit(uint64_t position) {
  Block& block =
      TreeWriter(tx_, tx_.state().deferred_frees).edit({position / kDeferredFreesPerBlock});
  return tx_.change(edit_as<DeferredFreeBlock>(block)[position % kDeferredFreesPerBlock]);
}

void DeferredFrees::push(const Pointer& node, unsigned level) {
  edit(tx_.edit_totals().deferred_free_entries++) = {node, static_cast<uint8_t>(level)};
}

void DeferredFrees::pop() {
  const uint64_t position = --tx_.edit_totals().deferred_free_entries;
  if (position % kDeferredFreesPerBlock == 0) {
    TreeWriter(tx_, tx_.state().deferred_frees).erase({position / kDeferredFreesPerBlock});
  } else {
    edit(position) = {};
  }
}

void DeferredFrees::set_aside(uint64_t position) {
  const uint64_t bottom = tx_.edit_unreadable_frees()++;
  if (bottom != position) {
    std::swap(edit(bottom), edit(position));
  }
}

void DeferredFrees::erase(TreeWriter tree, BlockIndex first, BlockIndex end) {
  tree.erase(first, end, [this](const Pointer& node, unsigned level) { push(node, level); });
}

void DeferredFrees::free_one() {
  const uint64_t top = tx_.totals().deferred_free_entries - 1;
  const DeferredFree entry = at(top);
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

}  // namespace tracklfs::lfs
