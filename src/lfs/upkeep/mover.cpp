#include "lfs/upkeep/mover.hpp"

#include "lfs/store/tree.hpp"
#include "lfs/tables/inode_table.hpp"

namespace lfs {
namespace {

constexpr size_t kMovesPerTransaction = 64;

TreeWriter edit_tree(Store& store, const LiveBlock& block) {
  const Owner& owner = block.owner;
  switch (owner.tree) {
    case TreeKind::kContents:
      return {store, InodeTable(store).edit(owner.inode).contents, block.content};
    case TreeKind::kXattrs:
      return {store, InodeTable(store).edit(owner.inode).xattrs};
    default:
      return {store, *store.state().root_of(owner.tree)};
  }
}

// look_up() has just brought the way to the block into memory, so nothing misses after prepare().
void move_one(Parts& parts, const LiveBlock& block, const HeadChooser& head_for) {
  Store& store = parts.store;
  if (block.content == Content::kMetadata) {
    if (!store.find(block.pointer)) {
      store.cache(block.pointer, block.contents, block.content);
    }
    edit_tree(store, block).touch(block.owner.index, block.owner.level).moved = true;
  } else {
    parts.log.prepare(1);
    TreeWriter tree = edit_tree(store, block);
    parts.place_within([&] {
      const Generation birth = block.pointer.birth;
      const Log::Slot slot =
          parts.log.reserve(head_for(block), birth, &CostTotals::cleaner_written_bytes);
      tree.set(block.owner.index,
               parts.log.fill(slot, block.owner, block.contents, block.content, birth));
    });
  }
  store.keep();
}

}  // namespace

uint64_t move_blocks(Volume& volume, std::span<const LiveBlock> blocks, const HeadChooser& head_for,
                     int64_t floor) {
  Parts& parts = volume.parts();
  uint64_t moved = 0;
  bool has_room = true;
  for (size_t next = 0; next < blocks.size() && has_room;) {
    const size_t end = std::min(next + kMovesPerTransaction, blocks.size());
    volume.checkpointer().wait_at_gate();
    parts.store.transact([&] {
      parts.health.require_working(EIO);
      for (; next < end && (has_room = parts.space.cleaner_headroom() > floor); ++next) {
        const LiveBlock& block = blocks[next];
        if (block.contents && look_up(parts.store, block.owner).pointer == block.pointer) {
          move_one(parts, block, head_for);
          ++moved;
        }
      }
      parts.usage.settle();
    });
  }
  parts.signals.write_back.ring();
  parts.writer.relieve(parts.limits.unwritten_blocks);
  if (parts.store.transact([&] { return parts.store.dirty().count(Content::kMetadata); }) >
      parts.limits.dirty_metadata_blocks.hard) {
    volume.checkpointer().run();
  }
  return moved;
}

}  // namespace lfs
