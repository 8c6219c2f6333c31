#include "lfs/log/placer.hpp"

#include <algorithm>

#include "lfs/store/tree.hpp"

namespace lfs {
namespace {

// A file that brings this many new blocks at once is a stream.
constexpr uint64_t kStreamBlocks = 64;

using InodeBlock = std::array<Inode, kInodesPerBlock>;

}  // namespace

Placer::Placer(Store& store, UsageTable& usage, Log& log)
    : store_(store), usage_(usage), log_(log) {}

HeadId Placer::head_for(const Arrival& arrival) {
  return data_head(placement_ != nullptr ? placement_->head_for(arrival) : 0);
}

template <size_t kBytes, typename Visit>
void Placer::visit_dirty(TreeRoot<kBytes>& root, const Owner& owner, const Visit& visit) {
  if (root.level <= kMaxLevel) {
    visit_dirty(MutableEntries{root.bytes, root.level}, owner, visit);
  }
}

template <typename Visit>
void Placer::visit_dirty(MutableEntries entries, const Owner& parent, const Visit& visit) {
  for (size_t slot = 0, size = entries.size(); slot < size; ++slot) {
    Pointer& pointer = entries.pointer(slot);
    if (!pointer.is_dirty()) {
      continue;
    }
    Owner owner = parent;
    owner.level = entries.level;
    owner.index += slot * entries.blocks_each();
    if (entries.level > 0) {
      visit_dirty(MutableEntries{*store_.dirty().at(pointer).block, entries.level - 1}, owner,
                  visit);
    }
    visit(pointer, owner);
  }
}

void Placer::visit_dirty_inodes(const InodeVisitor& visit) {
  visit_dirty(store_.state().inode_table, {}, [&](const Pointer& pointer, const Owner& owner) {
    if (owner.level == 0) {
      InodeNumber number{owner.index.value * kInodesPerBlock};
      for (Inode& inode : edit_as<InodeBlock>(*store_.dirty().at(pointer).block)) {
        visit(number, inode);
        ++number;
      }
    }
  });
}

void Placer::place_in(const Log::Slot& slot, Pointer& pointer, const Owner& owner) {
  DirtyBlock dirty = store_.dirty().remove(pointer);
  pointer = log_.fill(slot, owner, std::move(dirty.block), dirty.content, store_.generation());
}

void Placer::place(Pointer& pointer, const Owner& owner, HeadId head) {
  const DirtyBlock& dirty = store_.dirty().at(pointer);
  const CostMeter::Counter fresh =
      dirty.content == Content::kData ? &CostTotals::data_bytes : &CostTotals::metadata_bytes;
  const CostMeter::Counter counter = dirty.moved ? &CostTotals::cleaner_written_bytes : fresh;
  place_in(log_.reserve(head, store_.generation(), counter), pointer, owner);
}

void Placer::place_data_of(InodeNumber number, Inode& inode) {
  if (!inode.is_file()) {
    return;
  }
  std::vector<std::pair<Pointer*, Owner>> blocks;
  uint64_t overwritten = 0;
  visit_dirty(inode.contents, {TreeKind::kContents, number, inode.generation},
              [&](Pointer& pointer, const Owner& owner) {
                if (owner.level == 0) {
                  blocks.emplace_back(&pointer, owner);
                  overwritten += store_.dirty().at(pointer).replaced_birth == 0 ? 0 : 1;
                }
              });
  const uint64_t added = blocks.size() - overwritten;
  std::optional<HeadId> stream;
  if (added > 0 && (placement_ == nullptr || placement_->separates_streams())) {
    stream = log_.stream_of(number);
    if (!stream && added >= kStreamBlocks) {
      stream = log_.begin_stream(number);
    }
  }
  for (const auto& [pointer, owner] : blocks) {
    // Appending rewrites the block at the old end, which belongs with the rest.
    const Generation birth = store_.dirty().at(*pointer).replaced_birth;
    if (stream && (birth == 0 || overwritten == 1)) {
      place(*pointer, owner, *stream);
    } else if (birth == 0) {
      place(*pointer, owner, head_for({Arrival::Cause::kNew}));
    } else {
      place(*pointer, owner, head_for({Arrival::Cause::kOverwrite, store_.generation() - birth}));
    }
  }
}

void Placer::place_data(InodeNumber number) {
  const Pointer holder =
      TreeReader(store_, store_.state().inode_table).find({number.value / kInodesPerBlock});
  if (holder.is_dirty()) {
    log_.prepare(store_.dirty().count(Content::kData));
    auto& inodes = edit_as<InodeBlock>(*store_.dirty().at(holder).block);
    place_data_of(number, inodes[number.value % kInodesPerBlock]);
    store_.keep();
  }
}

void Placer::place_all_data() {
  if (const uint64_t blocks = store_.dirty().count(Content::kData); blocks > 0) {
    log_.prepare(blocks);
    visit_dirty_inodes([this](InodeNumber number, Inode& inode) { place_data_of(number, inode); });
    store_.keep();
  }
}

void Placer::place_metadata() {
  log_.prepare(store_.dirty().count());
  const auto place_block = [this](Pointer& pointer, const Owner& owner) {
    place(pointer, owner, HeadId::kMetadata);
  };
  visit_dirty_inodes([&](InodeNumber number, Inode& inode) {
    visit_dirty(inode.contents, {TreeKind::kContents, number, inode.generation}, place_block);
    visit_dirty(inode.xattrs, {TreeKind::kXattrs, number, inode.generation}, place_block);
  });
  for (const TreeKind kind :
       {TreeKind::kInodeTable, TreeKind::kInodeBitmap, TreeKind::kOrphans, TreeKind::kGraveyard}) {
    visit_dirty(*store_.state().root_of(kind), {kind}, place_block);
  }
  store_.keep();
}

// The IFILE records its own writing: taking places for its blocks may dirty more of them. Returns
// a slot for each once nothing changes any more, and one to spare.
std::deque<Log::Slot> Placer::reserve_for_usage_table() {
  std::deque<Log::Slot> slots;
  try {
    usage_.settle();
    while (slots.size() <= store_.dirty().count()) {
      const uint64_t wanted = store_.dirty().count() + 1;
      log_.prepare(wanted - slots.size());
      while (slots.size() < wanted) {
        slots.push_back(
            log_.reserve(HeadId::kMetadata, store_.generation(), &CostTotals::metadata_bytes));
      }
      usage_.settle();
    }
  } catch (const Miss&) {
    // The lock is about to be released, so these go to the disk as unused blocks.
    store_.undo();
    for (const Log::Slot& slot : slots) {
      store_.release(Pointer::stored(slot.sector(), 0, 0));
    }
    store_.keep();
    throw;
  }
  return slots;
}

Log::Slot Placer::place_everything() {
  le64& log_copy = store_.state().log_copy;
  if (log_copy != 0) {
    store_.release(Pointer::stored({std::exchange(log_copy, 0)}, 0, 0));
  }
  usage_.settle();
  place_all_data();
  place_metadata();

  std::deque<Log::Slot> slots = reserve_for_usage_table();
  for (const TreeKind kind : {TreeKind::kUsageTable, TreeKind::kUsageIndex}) {
    visit_dirty(*store_.state().root_of(kind), {kind}, [&](Pointer& pointer, const Owner& owner) {
      place_in(slots.front(), pointer, owner);
      slots.pop_front();
    });
  }
  if (store_.dirty().count() > 0) {
    fail(EIO, "the inode table is malformed: some changed blocks belong to no file");
  }
  log_copy = slots.front().sector().value;
  return slots.front();
}

}  // namespace lfs
