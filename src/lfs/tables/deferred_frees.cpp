#include "lfs/tables/deferred_frees.hpp"

#include "base/log.hpp"
#include "lfs/format/inode.hpp"
#include "lfs/store/twinning.hpp"
#include "lfs/tables/lifetimes.hpp"

namespace tracklfs::lfs {
namespace {

using DeferredFreeBlock = std::array<DeferredFree, kDeferredFreesPerBlock>;

BlockRun run_of(const DeferredFree& entry) {
  const bool of_metadata = (entry.flags & DeferredFree::kMetadata) != 0;
  return BlockRun::of(BlockName::of(entry.pointer), entry.pointer.stored_sectors,
                      is_twinned(of_metadata ? Content::kMetadata : Content::kData, entry.level));
}

// Until a subtree has been read, there is no telling how much of it a snapshot holds.
uint64_t most_held_under(const Branch& branch, const DeferredFree& entry) {
  const uint64_t each = (entry.flags & DeferredFree::kMetadata) != 0 ? 2 : 1;
  const auto [blocks, index_nodes, saved_bytes] = branch.counts();
  return entry.death == 0 ? 0
                          : each * divide_up(charge_of_blocks(blocks, saved_bytes), kBlockBytes) +
                                2 * index_nodes;
}

}  // namespace

DeferredFree DeferredFrees::at(uint64_t position) const {
  const Block* block =
      TreeReader(tx_, tx_.state().deferred_frees).read({position / kDeferredFreesPerBlock});
  const DeferredFree entry =
      block != nullptr ? view_as<DeferredFreeBlock>(*block)[position % kDeferredFreesPerBlock]
                       : DeferredFree{};
  if (!entry.is_well_formed()) {
    fail(EIO, "the list of deleted blocks is malformed");
  }
  return entry;
}

DeferredFree& DeferredFrees::edit(uint64_t position) {
  Block& block =
      TreeWriter(tx_, tx_.state().deferred_frees).edit({position / kDeferredFreesPerBlock});
  return tx_.change(edit_as<DeferredFreeBlock>(block)[position % kDeferredFreesPerBlock]);
}

void DeferredFrees::push(const DeferredFree& entry) {
  edit(tx_.edit_totals().deferred_free_entries++) = entry;
  tx_.count_as_held(entry.held_blocks * kBlockBytes);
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
  DeferredFree terms{};
  if (!tx_.snapshots().kept().empty()) {
    terms.flags = tree.leaves() == Content::kMetadata ? DeferredFree::kMetadata : 0;
    terms.death = tx_.generation();
  }
  tree.erase(first, end, [&](const Branch& node, unsigned level) {
    free_entries({bytes_of(node), level}, terms);
  });
}

void DeferredFrees::abandon(View files, Generation kept_births) {
  free_entries(Root(files.inode_table).entries(),
               {.flags = DeferredFree::kInodes, .kept_births = kept_births});
  free_entries(Root(files.inode_bitmap).entries(), {.kept_births = kept_births});
  free_entries(Root(files.orphans).entries(), {.kept_births = kept_births});
}

void DeferredFrees::free_entries(Entries entries, const DeferredFree& parent) {
  for (size_t slot = 0; slot < entries.size(); ++slot) {
    DeferredFree entry = parent;
    entry.pointer = entries.pointer(slot);
    entry.level = static_cast<uint8_t>(entries.level);
    if (tx_.dirty().holds(entry.pointer)) {
      free_node(tx_.read(entry.pointer), entry);
      tx_.release(entry.pointer, {});
    } else if (!entry.pointer.is_stored() || entry.pointer.birth <= entry.kept_births ||
               entries.repeats(slot)) {
      continue;
    } else if (entry.is_well_formed()) {
      entry.held_blocks = entries.level > 0 ? most_held_under(entries.branch(slot), entry) : 0;
      push(entry);
    } else if (Location::of(entry.pointer).has_valid_length()) {  // or it could free others
      hold_or_free(tx_, run_of(entry), entry.death);
    }
  }
}

void DeferredFrees::free_node(const Block& node, const DeferredFree& entry) {
  if (entry.level > 0) {
    free_entries({node, entry.level - 1U}, entry);
  } else if (entry.has_inodes()) {
    for (const Inode& inode : view_as<std::array<Inode, kInodesPerBlock>>(node)) {
      free_entries(Root(inode.contents).entries(), {.kept_births = entry.kept_births});
      free_entries(Root(inode.xattrs).entries(), {.kept_births = entry.kept_births});
    }
  }
}

void DeferredFrees::free_one() {
  const uint64_t top = tx_.totals().deferred_free_entries - 1;
  const DeferredFree entry = at(top);
  const Block* node = nullptr;
  try {
    node = &tx_.read(entry.pointer);
  } catch (const Error& error) {
    set_aside(top);
    log(Severity::kWarning,
        "{}; the deleted space under it comes back once it can be read, or with fsck.lfs -y",
        error.what());
    return;
  }
  pop();
  tx_.count_as_not_held(entry.held_blocks * kBlockBytes);
  free_node(*node, entry);
  hold_or_free(tx_, run_of(entry), entry.death);
}

}  // namespace tracklfs::lfs
