#include "lfs/log/placer.hpp"

#include <algorithm>

#include "lfs/store/tree.hpp"
#include "lfs/store/twinning.hpp"
#include "lfs/tables/inode_table.hpp"

namespace tracklfs::lfs {
namespace {

// A file that brings this many new blocks at once is a stream.
constexpr uint64_t kStreamBlocks = 64;

using InodeBlock = std::array<Inode, kInodesPerBlock>;

}  // namespace

Placer::Placer(UsageTable& usage, Log& log, const Space& space, Health& health)
    : usage_(usage), log_(log), space_(space), health_(health) {}

HeadId Placer::head_for(Irreversible& /*tx*/, const Arrival& arrival) {
  return data_head(placement_ != nullptr ? placement_->head_for(arrival) : 0);
}

template <size_t kBytes, typename Visit>
void Placer::visit_dirty(Irreversible& tx, TreeRoot<kBytes>& root, const Owner& owner,
                         const Visit& visit) {
  if (root.level <= kMaxLevel) {
    visit_dirty(tx, MutableEntries{root.bytes, root.level}, owner, visit);
  }
}

template <typename Visit>
void Placer::visit_dirty(Irreversible& tx, MutableEntries entries, const Owner& parent,
                         const Visit& visit) {
  for (size_t slot = 0, size = entries.size(); slot < size; ++slot) {
    Pointer& pointer = entries.pointer(slot);
    if (!pointer.is_dirty()) {
      continue;
    }
    Owner owner = parent;
    owner.level = entries.level;
    owner.index += slot * entries.blocks_each();
    if (entries.level > 0 && !tx.dirty().at(pointer).checksum) {
      visit_dirty(tx, MutableEntries{*tx.dirty_block(pointer).block, entries.level - 1}, owner,
                  visit);
    }
    visit(pointer, owner);
  }
}

void Placer::visit_dirty_inodes(Irreversible& tx, const InodeVisitor& visit) {
  visit_dirty(tx, tx.state().inode_table, {}, [&](const Pointer& pointer, const Owner& owner) {
    if (owner.level == 0 && !tx.dirty().at(pointer).checksum) {
      InodeNumber number{owner.index.value * kInodesPerBlock};
      for (Inode& inode : edit_as<InodeBlock>(*tx.dirty_block(pointer).block)) {
        visit(number, inode);
        ++number;
      }
    }
  });
}

void Placer::place_in(Irreversible& tx, const Log::Slot& slot, Pointer& pointer,
                      const Owner& owner) {
  DirtyBlock dirty = tx.take_dirty(pointer);
  const Generation birth =
      owner.tree >= TreeKind::kSnapshotTable ? kBirthOfSnapshotTables : tx.generation();
  pointer =
      log_.fill(tx, slot, owner, std::move(dirty.block), dirty.content, birth, dirty.checksum);
  if (owner.tree == TreeKind::kUsageTable && slot.twin) {
    pointer.birth = kBirthIsTwin | static_cast<uint32_t>(slot.twin->value);
  }
}

void Placer::place(Irreversible& tx, Pointer& pointer, const Owner& owner, HeadId head) {
  const DirtyBlock& dirty = tx.dirty().at(pointer);
  const CostMeter::Counter fresh =
      dirty.content == Content::kData ? &CostTotals::data_bytes : &CostTotals::metadata_bytes;
  const CostMeter::Counter counter = dirty.moved ? &CostTotals::cleaner_written_bytes : fresh;
  place_in(tx, log_.reserve(tx, head, counter), pointer, owner);
}

void Placer::place_packed(Irreversible& tx, Inode& inode, std::span<const DirtyData> blocks,
                          const Cluster& packed, HeadId head) {
  const Owner& owner = blocks.front().second;
  const uint64_t sectors = packed.packed->sectors();
  Members members;
  for (const DirtyData& block : blocks) {
    members.set(block.second.index.value % kClusterBlocks);
  }
  const Pointer stored = Log::fill(tx, log_.reserve(tx, head, &CostTotals::data_bytes, sectors),
                                   owner, members, packed.packed, packed.unpacked, tx.generation());
  for (const DirtyData& block : blocks) {
    tx.take_dirty(std::exchange(*block.first, stored));
  }
  TreeWriter(tx, {inode.contents, Content::kData})
      .count_saving(owner.index,
                    static_cast<int64_t>(blocks.size() * kBlockBytes - charge_of_sectors(sectors)));
}

// Some of its blocks may have been overwritten since it was made.
bool Placer::place_cluster(Irreversible& tx, Inode& inode, std::span<const DirtyData> blocks,
                           HeadId head) {
  const std::shared_ptr<const Cluster> cluster = tx.dirty().at(*blocks.front().first).cluster;
  if (!cluster) {
    return false;
  }
  std::vector<DirtyData> members;
  for (const DirtyData& block : blocks.first(std::min<size_t>(blocks.size(), kClusterBlocks))) {
    if (block.first->is_dirty() && tx.dirty().at(*block.first).cluster == cluster) {
      members.push_back(block);
    }
  }
  const uint64_t sectors = cluster->packed->sectors();
  // The headroom provides for the plain blocks, but not for gaps at the ends of segments.
  if (sectors >= members.size() * kSectorsPerBlock ||
      (!log_.fits(head, sectors) && space_.headroom(tx) < space_.watermarks(tx).reserve / 2)) {
    return false;
  }
  const std::optional<HeadId> fitting =
      log_.head_fitting(tx, head, sectors, tx.dirty().count(Content::kData));
  if (fitting) {
    place_packed(tx, inode, members, *cluster, *fitting);
  }
  return fitting.has_value();
}

bool Placer::place_short(Irreversible& tx, Inode& inode, const DirtyData& block, HeadId head) {
  const BlockRef contents = tx.dirty().at(*block.first).block;
  const uint64_t sectors = used_sectors(*contents);
  if (sectors == kSectorsPerBlock) {
    return false;
  }
  place_packed(tx, inode, {&block, 1},
               {Packed::of(Pointer::Kind::kShort, Bytes(*contents).first(sectors * kSectorBytes)),
                std::make_shared<Unpacked>(Unpacked{{contents}, false})},
               head);
  return true;
}

void Placer::place_data_of(Irreversible& tx, InodeNumber number, Inode& inode,
                           Unexamined unexamined) {
  if (!inode.is_file()) {
    return;
  }
  const bool compresses = compression_of(tx, inode).is_on();
  const bool leaves_some = compresses && unexamined == Unexamined::kLeave;
  std::vector<DirtyData> blocks;
  uint64_t overwritten = 0;
  visit_dirty(tx, inode.contents, {TreeKind::kContents, number, inode.incarnation},
              [&](Pointer& pointer, const Owner& owner) {
                if (owner.level == 0 && (!leaves_some || tx.dirty().at(pointer).examined)) {
                  blocks.emplace_back(&pointer, owner);
                  overwritten += tx.dirty().at(pointer).replaced.birth == 0 ? 0 : 1;
                }
              });
  const uint64_t added = blocks.size() - overwritten;
  std::optional<HeadId> stream;
  if (added > 0 && (placement_ == nullptr || placement_->separates_streams())) {
    stream = log_.stream_of(tx, number);
    if (!stream && added >= kStreamBlocks) {
      stream = log_.begin_stream(tx, number);
    }
  }
  const auto head_of = [&](const Pointer& replaced) {
    // Appending rewrites the block at the old end, which belongs with the rest.
    if (stream && (replaced.birth == 0 || overwritten == 1)) {
      return *stream;
    }
    if (replaced.birth == 0) {
      return head_for(tx, {Arrival::Cause::kNew});
    }
    Arrival overwrite{Arrival::Cause::kOverwrite, tx.generation() - replaced.birth};
    if (const auto temperature = usage_.cached_temperature_at(tx, replaced.sector())) {
      overwrite.origin = static_cast<HeadId>(*temperature);
    }
    return head_for(tx, overwrite);
  };
  for (std::span rest(blocks); !rest.empty(); rest = rest.subspan(1)) {
    const auto& [pointer, owner] = rest.front();
    if (!pointer->is_dirty()) {
      continue;  // it went with its cluster
    }
    const HeadId head = head_of(tx.dirty().at(*pointer).replaced);
    if (!place_cluster(tx, inode, rest, head) &&
        !(compresses && place_short(tx, inode, rest.front(), head))) {
      place(tx, *pointer, owner, head);
    }
  }
}

void Placer::place_data(Irreversible& tx, InodeNumber number) {
  health_.run_or_fail([&] {
    const Pointer holder =
        TreeReader(tx, tx.state().inode_table).find({number.value / kInodesPerBlock});
    if (holder.is_dirty()) {
      log_.prepare(tx, tx.dirty().count(Content::kData));
      auto& inodes = edit_as<InodeBlock>(*tx.dirty_block(holder).block);
      place_data_of(tx, number, inodes[number.value % kInodesPerBlock], Unexamined::kPlace);
      tx.keep();
    }
  });
}

void Placer::place_all_data(Irreversible& tx, Unexamined unexamined) {
  health_.run_or_fail([&] {
    if (const uint64_t blocks = tx.dirty().count(Content::kData); blocks > 0) {
      log_.prepare(tx, blocks);
      visit_dirty_inodes(tx, [&](InodeNumber number, Inode& inode) {
        place_data_of(tx, number, inode, unexamined);
      });
      tx.keep();
    }
  });
}

template <size_t kBytes>
void Placer::place_tree(Irreversible& tx, TreeRoot<kBytes>& root, const Owner& tree,
                        Content leaves) {
  visit_dirty(tx, root, tree, [&](Pointer& pointer, const Owner& owner) {
    place(tx, pointer, owner, log_.metadata_head(tx, is_twinned(leaves, owner.level)));
  });
}

void Placer::place_metadata_of_files(Irreversible& tx) {
  log_.prepare(tx, tx.dirty().count());
  visit_dirty_inodes(tx, [&](InodeNumber number, Inode& inode) {
    place_tree(tx, inode.contents, {TreeKind::kContents, number, inode.incarnation},
               content_of(inode));
    place_tree(tx, inode.xattrs, {TreeKind::kXattrs, number, inode.incarnation});
  });
  for (const TreeKind kind : {TreeKind::kInodeTable, TreeKind::kInodeBitmap, TreeKind::kOrphans}) {
    place_tree(tx, *tx.state().root_of(kind), {kind});
  }
  tx.keep();
}

// All but the IFILE.
void Placer::place_tables(Irreversible& tx) {
  tx.keep();
  log_.prepare(tx, tx.dirty().count());
  for (const TreeKind kind : {TreeKind::kDeferredFrees, TreeKind::kSnapshotTable,
                              TreeKind::kRunLists, TreeKind::kForwards}) {
    place_tree(tx, *tx.state().root_of(kind), {kind});
  }
  tx.keep();
}

// The IFILE records its own writing: taking places for its blocks may dirty more of them. Returns
// a slot for each once nothing changes any more, and one to spare.
std::deque<Log::Slot> Placer::reserve_for_usage_table(Irreversible& tx) {
  std::deque<Log::Slot> slots;
  try {
    usage_.apply_changes(tx);
    while (slots.size() <= tx.dirty().count()) {
      const uint64_t wanted = tx.dirty().count() + 1;
      log_.prepare(tx, wanted - slots.size());
      while (slots.size() < wanted) {
        const HeadId head = log_.metadata_head(tx, is_twinned(Content::kMetadata, 0));
        slots.push_back(log_.reserve(tx, head, &CostTotals::metadata_bytes));
      }
      usage_.apply_changes(tx);
    }
  } catch (const Miss&) {
    // The lock is about to be released, so these go to the disk as unused blocks.
    tx.undo();
    for (const Log::Slot& slot : slots) {
      tx.release(slot.extent());
    }
    tx.keep();
    throw;
  }
  return slots;
}

Log::Slot Placer::place_everything(Irreversible& tx,
                                   const std::function<void()>& with_files_placed) {
  le64& log_copy = tx.state().log_copy;
  if (log_copy != 0) {
    tx.release(tx.state().log_copy_extent());
    log_copy = 0;
  }
  usage_.apply_changes(tx);
  place_all_data(tx);
  place_metadata_of_files(tx);
  with_files_placed();
  place_tables(tx);

  std::deque<Log::Slot> slots = reserve_for_usage_table(tx);
  for (const TreeKind kind : {TreeKind::kUsageTable, TreeKind::kUsageIndex}) {
    visit_dirty(tx, *tx.state().root_of(kind), {kind}, [&](Pointer& pointer, const Owner& owner) {
      place_in(tx, slots.front(), pointer, owner);
      slots.pop_front();
    });
  }
  if (tx.dirty().count() > 0) {
    fail(EIO, "the inode table is malformed: some changed blocks belong to no file");
  }
  log_copy = slots.front().extent().start.value;
  return slots.front();
}

}  // namespace tracklfs::lfs
