#include "lfs/upkeep/relocator.hpp"

#include <algorithm>

#include "lfs/store/forwards.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/tables/owner.hpp"
#include "lfs/upkeep/reaper.hpp"

namespace tracklfs::lfs {

std::optional<LiveBlock> Relocator::find(const Owner& owner) {
  LiveBlock block =
      parts_.store.transact([&](const Transaction& tx) { return look_up(tx, tx.live(), owner); });
  return block.location != Location{} ? std::optional(std::move(block)) : std::nullopt;
}

bool Relocator::is_in_place(const LiveBlock& block) {
  return parts_.store.transact([&](const Transaction& tx) { return is_live(tx, block); });
}

bool Relocator::is_any_shared(std::span<const LiveBlock> blocks) {
  return parts_.store.transact([&](const Transaction& tx) {
    return std::ranges::any_of(blocks,
                               [&](const LiveBlock& block) { return is_shared(tx, block); });
  });
}

std::vector<LiveBlock> Relocator::find_in_file(FileId file, std::optional<BlockIndex>& next,
                                               uint64_t most) {
  std::vector<LiveBlock> blocks;
  uint64_t seen = 0;  // a miss resumes here
  parts_.store.transact([&](const Transaction& tx) {
    const TreeReader tree(tx, InodeReader(tx).get(file).contents);
    for (; seen < most && (next = tree.next_present(*next)); ++seen, ++*next) {
      const Pointer pointer = tree.find(*next);
      const Members members = pointer.is_compressed() ? tree.members(*next, pointer) : Members{};
      const bool repeats = (members << (kClusterBlocks - next->value % kClusterBlocks)).any();
      if (const Location location = tx.locate(pointer); location != Location{} && !repeats) {
        const Owner owner{TreeKind::kContents, file.inode, file.incarnation, 0, *next};
        blocks.push_back({.owner = owner,
                          .pointer = pointer,
                          .location = location,
                          .content = Content::kData,
                          .members = members});
      }
    }
  });
  return blocks;
}

void Relocator::place_data(InodeNumber file) {
  const Packer::Flush flush(parts_.packer, Packer::Scope::of(file));
  parts_.store.transact([&](Irreversible& tx) { parts_.placer.place_data(tx, file); });
}

uint64_t Relocator::cost_of_moving(std::span<const LiveBlock> blocks) {
  std::set<Sector> rewritten;
  uint64_t packed_sectors = 0;
  uint64_t longest = 0;  // the end of a segment may be lost to that one
  for (const LiveBlock& block : blocks) {
    parts_.store.transact([&](const Transaction& tx) {
      if (is_live(tx, block)) {
        add_clean_ancestors(tx, block, rewritten);
        if (block.pointer.is_packed()) {
          packed_sectors += block.location.extent.sectors;
          longest = std::max(longest, block.location.extent.sectors);
        } else {
          rewritten.insert(block.location.start());
        }
      }
    });
  }
  const auto is_paired = [&](Sector sector) {
    return parts_.store.transact(
        [&](const Transaction& tx) { return parts_.usage.segment_at(tx, sector).is_paired(); });
  };
  return rewritten.size() + divide_up(packed_sectors + longest, kSectorsPerBlock) +
         (parts_.shape.has_twins() ? std::ranges::count_if(rewritten, is_paired) : 0);
}

HeadId Relocator::head_for(Irreversible& tx, const LiveBlock& block, Destination destination) {
  if (destination == Destination::kFastBand) {
    return HeadId::kFastBand;
  }
  if (destination == Destination::kStream) {
    const std::optional<HeadId> stream = parts_.log.stream_of(tx, block.owner.inode);
    return stream ? *stream : parts_.log.begin_stream(tx, block.owner.inode);
  }
  const Generation now = tx.generation();
  const Generation age = now - std::min<Generation>(block.pointer.birth, now);
  return parts_.placer.head_for(tx, {Arrival::Cause::kSurvivor, age});
}

// None if the log has no room for it in one piece.
std::optional<HeadId> Relocator::prepare_head(Irreversible& tx, const LiveBlock& block,
                                              const Chooser& destination_of) {
  parts_.log.prepare(tx, 1);
  if (block.content != Content::kData) {
    return parts_.log.metadata_head(tx, block.twinned);
  }
  const uint64_t sectors = block.location.extent.sectors;
  const std::optional<HeadId> head =
      parts_.log.head_fitting(tx, head_for(tx, block, destination_of(block)), sectors, 0);
  tx.keep();
  return head;
}

std::pair<Log::Slot, Pointer> Relocator::copy(Irreversible& tx, const LiveBlock& block, HeadId head,
                                              Members members, Generation birth) {
  const Log::Slot slot = parts_.log.reserve(tx, head, &CostTotals::cleaner_written_bytes,
                                            block.location.extent.sectors);
  return {slot, block.packed
                    ? Log::fill(tx, slot, block.owner, members, block.packed, nullptr, birth)
                    : parts_.log.fill(tx, slot, block.owner, block.contents, block.content, birth)};
}

// No tree changes. The forward is first set to where the block is, which may miss or fail; setting
// it again then cannot.
bool Relocator::forward_one(Irreversible& tx, const LiveBlock& block,
                            const Chooser& destination_of) {
  const Members members = members_in_any_version(tx, block);
  const std::optional<HeadId> head = prepare_head(tx, block, destination_of);
  if (!head) {
    return false;
  }
  const BlockName name = BlockName::of(block.pointer);
  ForwardWriter(tx).set(name, block.location.start());
  parts_.health.run_or_fail([&] {
    const Log::Slot slot = copy(tx, block, *head, members, name.birth).first;
    Log::mark_forwarded(slot, name.birth);
    ForwardWriter(tx).set(name, slot.extent().start);
    tx.release(block.location.extent);
  });
  tx.keep();
  return true;
}

// is_live() has just brought the way to the block into memory, so nothing misses after prepare().
bool Relocator::move_one(Irreversible& tx, const LiveBlock& block, const Chooser& destination_of) {
  const Owner& owner = block.owner;
  if (block.content == Content::kMetadata) {
    if (!tx.find(block.location)) {
      tx.cache(block.location, block.contents, block.content);
    }
    TreeWriter(tx, *edit_root(tx, owner)).touch(owner.index, owner.level).moved = true;
    tx.keep();
    return true;
  }
  const std::optional<HeadId> head = prepare_head(tx, block, destination_of);
  if (!head) {
    return false;
  }
  const Members members =
      block.pointer.is_compressed()
          ? TreeReader(tx, *find_root(tx, tx.live(), owner)).members(owner.index, block.pointer)
          : Members().set(owner.index.value % kClusterBlocks);
  TreeWriter tree(tx, *edit_root(tx, owner));
  parts_.health.run_or_fail([&] {
    // A birth so early, at this address, might be the name of a block that was forwarded.
    const Generation birth = ForwardReader(tx).may_have(BlockName::of(block.pointer))
                                 ? tx.generation()
                                 : block.pointer.birth.value();
    const Pointer moved = copy(tx, block, *head, members, birth).second;
    for_each_member(owner.index, members, [&](BlockIndex index) { tree.set(index, moved); });
  });
  tx.keep();
  return true;
}

uint64_t Relocator::move(std::span<const LiveBlock> blocks, const Chooser& destination_of,
                         int64_t floor) {
  static constexpr size_t kMovesPerTransaction = 64;
  uint64_t moved = 0;
  bool has_room = true;
  const auto try_to_move = [&](Irreversible& tx, const LiveBlock& block) {
    const uint64_t sectors = block.location.extent.sectors;
    const auto further_blocks =
        static_cast<int64_t>(sectors > 0 ? (sectors - 1) / kSectorsPerBlock : 0);
    if (parts_.space.cleaner_headroom(tx) - further_blocks <= floor) {
      return false;
    }
    if (!block.is_read() || !is_live(tx, block)) {
      return true;
    }
    const bool fitted = is_shared(tx, block) ? forward_one(tx, block, destination_of)
                                             : move_one(tx, block, destination_of);
    moved += fitted ? 1 : 0;
    return fitted;
  };
  for (size_t next = 0; next < blocks.size() && has_room;) {
    const size_t end = std::min(next + kMovesPerTransaction, blocks.size());
    checkpointer_.wait_at_gate();
    parts_.store.transact([&](Irreversible& tx) {
      parts_.health.require_working(EIO);
      while (next < end && (has_room = try_to_move(tx, blocks[next]))) {
        ++next;
      }
      parts_.usage.apply_changes(tx);
    });
  }

  parts_.signals.write_back.ring();
  parts_.writer.throttle(parts_.limits.unwritten_blocks);
  checkpointer_.limit_dirty_metadata(parts_.limits.dirty_metadata_blocks.hard);
  return moved;
}

Relocator::Outcome Relocator::note_outcome(const SegmentEntry& victim, bool offered_blocks) {
  return parts_.store.transact([&](Irreversible& tx) {
    parts_.usage.apply_changes(tx);
    const SegmentEntry now = parts_.usage.segment_at(tx, victim.extent().start);
    if (now.is_empty() || now.emptied != victim.emptied) {
      parts_.meter.add(&CostTotals::cleaned_segments, 1);
      parts_.space.note_victim(tx, victim.occupancy());
      return Outcome::kEmptied;
    }
    if (offered_blocks || now.live_sectors != victim.live_sectors || has_pending_frees(tx)) {
      return Outcome::kInUse;
    }
    parts_.usage.set_stuck(tx, victim.extent().start, true);
    return Outcome::kStuck;
  });
}

}  // namespace tracklfs::lfs
