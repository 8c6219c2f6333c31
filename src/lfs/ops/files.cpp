#include "lfs/ops/files.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "lfs/ops/protection.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/tables/xattrs.hpp"

namespace tracklfs::lfs {
namespace {

constexpr uint64_t kMaxWriteBytes = kMiB;
// A file with this many unsynced blocks is being written heavily.
constexpr uint64_t kBulkBlocks = 64;
// Files up to this size are likely to be read along with those that were written beside them.
constexpr uint64_t kSmallFileBytes = 128 * kKiB;

struct IsPrivileged {};

bool is_privileged(const Transaction& tx, const Inode& inode) {
  return (inode.mode & (S_ISUID | S_ISGID)) != 0 ||
         std::ranges::count(read_xattrs(tx, inode), kCapabilityName, &Xattr::name) > 0;
}

BlockRange blocks_of(uint64_t offset, uint64_t length) {
  return {block_at(offset), block_at(round_up(offset + length, kBlockBytes))};
}

// The part of `bytes`, which lie at `offset` in a file, that falls in block `index`.
template <typename Span>
std::pair<Span, size_t> part_in_block(Span bytes, uint64_t offset, BlockIndex index) {
  const uint64_t start = std::max(offset, byte_offset(index));
  const uint64_t end = std::min(offset + bytes.size(), byte_offset(index + 1));
  return {bytes.subspan(start - offset, end - start), start % kBlockBytes};
}

}  // namespace

size_t Files::read(InodeNumber number, uint64_t offset, MutableBytes out, Access access) {
  Stat stat;
  BlockRange range;
  std::vector<FoundBlock> found;
  ReadAhead::Plan ahead;
  std::optional<ReadPass> pass;
  const size_t length = parts_.store.transact([&](Irreversible& tx) {
    const InodeReader table(tx);
    const Inode& inode = table.get(number);
    require_file(inode);
    stat = table.stat(number);
    const size_t wanted = std::min(out.size(), stat.size - std::min(stat.size, offset));
    if (wanted > 0) {
      range = blocks_of(offset, wanted);
      found.clear();
      for (BlockIndex index = range.first; index < range.end; ++index) {
        found.push_back(find_block(tx, inode, index));
      }
      ahead = read_ahead_.plan(tx, number, inode, range);
      pass.emplace(tx);
    }
    return wanted;
  });
  if (length == 0) {
    return 0;
  }

  for (const AheadRequest& request : ahead.requests) {
    parts_.reader.read_ahead(request);
  }
  std::vector<BlockRead> reads;
  std::vector<BlockIndex> read_indices;
  for (BlockIndex index = range.first; index < range.end; ++index) {
    const auto [part, skip] = part_in_block(out.first(length), offset, index);
    const auto& [block, pointer, location] = found[index - range.first];
    if (block) {
      copy_bytes(part, Bytes(*block).subspan(skip, part.size()));
    } else if (pointer.has_contents()) {
      reads.push_back({location, part, skip});
      read_indices.push_back(index);
    } else {
      zero_bytes(part);
    }
  }
  const bool small_file = stat.size <= kSmallFileBytes && offset + length == stat.size;
  parts_.store.packed().read(
      reads, read_indices,
      small_file ? BlockReader::Neighbours::kRelated : BlockReader::Neighbours::kUnrelated);
  pass.reset();
  if (ahead.sweep) {
    read_ahead_.sweep(*ahead.sweep);
  }

  for (size_t slot = 0; slot < reads.size(); ++slot) {
    if (!reads[slot].intact) {
      report_damage(number, read_indices[slot], found[read_indices[slot] - range.first]);
    }
  }
  if (access == Access::kUnnoticed) {
    return length;
  }
  if (ScatterObserver* observer = scatter_observer_;
      observer != nullptr && ahead.passed && snapshot_of(number) == 0) {
    observer->note_scattered(*ahead.passed);
  }
  if (AccessObserver* observer = observer_; observer != nullptr && snapshot_of(number) == 0) {
    for (size_t slot = 0; slot < reads.size(); ++slot) {
      if (!reads[slot].read_ahead) {
        observer->note_read({number, stat.incarnation}, read_indices[slot],
                            reads[slot].location.start());
      }
    }
    if (stat.size > kSmallFileBytes && std::ranges::any_of(reads, &BlockRead::read_ahead)) {
      observer->note_scan({number, stat.incarnation}, range);
    }
  }
  inodes_.note_access(stat);
  return length;
}

void Files::report_damage(InodeNumber number, BlockIndex index, const FoundBlock& found) {
  // A block that fsck.lfs has given up lies nowhere, and is no news.
  if (found.location != Location{} && parts_.health.note_damage_in_file(found.location.start())) {
    log(Severity::kError, "{}: the block at byte {} is damaged (offset {} on the device)",
        names_.path_of(number), byte_offset(index), byte_offset(found.location.start()));
  }
  fail(EIO, "inode {}: the block at byte {} is damaged", number.value, byte_offset(index));
}

size_t Files::write(InodeNumber number, uint64_t offset, Bytes data, Shortage shortage,
                    std::function<void()> drop_privileges) {
  if (offset >= kMaxFileBytes && !data.empty()) {
    fail(EFBIG);
  }
  data = data.first(std::min(data.size(), kMaxFileBytes - offset));
  size_t done = 0;
  for (uint64_t step = kMaxWriteBytes; done < data.size();) {
    const uint64_t position = offset + done;
    const Bytes part =
        data.subspan(done, std::min(data.size() - done, step - position % kBlockBytes));
    try {
      write_whole(number, position, part, drop_privileges != nullptr);
      done += part.size();
      drop_privileges = nullptr;
    } catch (const IsPrivileged&) {
      std::exchange(drop_privileges, nullptr)();
    } catch (const Error& error) {
      if (error.code() == ENOSPC && step > kBlockBytes &&
          (shortage == Shortage::kWritePart ||
           has_space_for(number, blocks_of(position, data.size() - done)))) {
        step /= 2;
      } else if (done > 0) {
        break;
      } else {
        throw;
      }
    }
  }
  return done;
}

bool Files::has_space_for(InodeNumber number, BlockRange range) {
  return parts_.store.transact([&](const Transaction& tx) {
    const TreeReader tree(tx, InodeReader(tx).get(number).contents);
    uint64_t added = 0;
    for (BlockIndex index = range.first; index < range.end; ++index) {
      const Pointer pointer = tree.find(index);
      added += pointer.is_hole() || pointer.is_packed() || tx.is_shared(pointer) ? 1 : 0;
    }
    return added <= parts_.space.available_to_caller(tx);
  });
}

void Files::write_whole(InodeNumber number, uint64_t offset, Bytes data, bool minds_privileges) {
  // Whole blocks are copied before taking the lock.
  const BlockRange range = blocks_of(offset, data.size());
  std::vector<std::shared_ptr<Block>> whole(range.end - range.first);
  for (BlockIndex index = range.first; index < range.end; ++index) {
    if (const Bytes part = part_in_block(data, offset, index).first; part.size() == kBlockBytes) {
      copy_bytes(*(whole[index - range.first] = allocate_block()), part);
    }
  }
  bool displaces_inline_bytes = false;
  FileId file;
  const auto change = [&](Transaction& tx) {
    Inode& inode = InodeTable(tx).edit(number);
    require_file(inode);
    require_flags_allow_write(inode, offset);
    if (minds_privileges && is_privileged(tx, inode)) {
      throw IsPrivileged{};
    }
    file = {number, inode.incarnation};
    displaces_inline_bytes = inode.contents.is_inline() && range.first.value > 0;
    inode.size = std::max<uint64_t>(inode.size, offset + data.size());
    inode.mtime = inode.ctime = DiskTime::of(parts_.clock.calendar());
    ContentsWriter contents(tx, inode);
    for (BlockIndex index = range.first; index < range.end; ++index) {
      if (const std::shared_ptr<Block>& block = whole[index - range.first]) {
        contents.put(index, block);
      } else {
        const auto [part, skip] = part_in_block(data, offset, index);
        contents.patch(byte_offset(index) + skip, part);
      }
    }
  };
  const auto finish = [&](Irreversible& tx) {
    if (displaces_inline_bytes) {
      parts_.unsynced.edit(tx).note_write(number, blocks_of(0, kBlockBytes));
    }
    parts_.unsynced.edit(tx).note_write(number, range);
    parts_.meter.add(&CostTotals::user_bytes, data.size());
  };
  const auto is_bulk = [&](const Transaction& tx) {
    return parts_.unsynced.in(tx).blocks(number) + whole.size() >= kBulkBlocks;
  };
  mutator_.run(Mutator::Admission::kOrdinary, std::ref(change), std::ref(finish),
               std::ref(is_bulk));
  if (AccessObserver* observer = observer_) {
    observer->note_write(file, range);
  }
}

void Files::reserve_in_steps(InodeNumber number, RangeRecord range) {
  if (range.offset > kMaxFileBytes || range.length > kMaxFileBytes - range.offset) {
    fail(EFBIG);
  }
  const auto is_too_long = [&](const Transaction& tx) {
    return range.length / kBlockBytes >
           InodeReader(tx).stat(number).blocks + parts_.space.available_to_caller(tx);
  };
  if (parts_.store.transact(is_too_long)) {
    mutator_.compress_dirty_data();
    if (parts_.store.transact(is_too_long)) {
      fail(ENOSPC);  // at once, rather than after filling the volume
    }
  }
  for (const uint64_t end = range.offset + range.length; range.offset < end;
       range.offset += range.length) {
    range.length = std::min(end, round_up(range.offset + 1, kMaxReservationBytes)) - range.offset;
    mutator_.apply(Mutator::Admission::kOrdinary, [&](const Transaction& tx) {
      range.file = InodeReader(tx).id_of(number);
      return range;
    });
  }
}

void Files::reserve(InodeNumber number, uint64_t offset, uint64_t length, bool keep_size) {
  reserve_in_steps(number,
                   {.offset = offset, .length = length, .reserve = true, .keep_size = keep_size});
}

void Files::zero_range(InodeNumber number, uint64_t offset, uint64_t length, bool keep_size) {
  reserve_in_steps(
      number,
      {.offset = offset, .length = length, .zero = true, .reserve = true, .keep_size = keep_size});
}

void Files::punch_hole(InodeNumber number, uint64_t offset, uint64_t length) {
  mutator_.apply(Mutator::Admission::kFreeing, [&](const Transaction& tx) {
    return RangeRecord{InodeReader(tx).id_of(number), offset, length, true, false, true};
  });
}

std::optional<uint64_t> Files::seek_data(InodeNumber number, uint64_t offset) {
  return parts_.store.transact([&](const Transaction& tx) -> std::optional<uint64_t> {
    const Inode& inode = InodeReader(tx).get(number);
    require_file(inode);
    const std::optional<BlockIndex> index =
        inode.contents.is_inline() && offset < kBlockBytes
            ? BlockIndex{0}
            : TreeReader(tx, inode.contents).next_present(block_at(offset));
    if (!index || std::max(offset, byte_offset(*index)) >= inode.size) {
      return std::nullopt;
    }
    return std::max(offset, byte_offset(*index));
  });
}

std::optional<uint64_t> Files::seek_hole(InodeNumber number, uint64_t offset) {
  return parts_.store.transact([&](const Transaction& tx) -> std::optional<uint64_t> {
    const Inode& inode = InodeReader(tx).get(number);
    require_file(inode);
    if (offset >= inode.size) {
      return std::nullopt;
    }
    const BlockIndex index = inode.contents.is_inline()
                                 ? BlockIndex{1}
                                 : TreeReader(tx, inode.contents).next_hole(block_at(offset));
    return std::clamp<uint64_t>(byte_offset(index), offset, inode.size);
  });
}

std::vector<MappedBlock> Files::map(InodeNumber number, BlockIndex from, size_t most) {
  return parts_.store.transact([&](const Transaction& tx) {
    const TreeReader tree(tx, InodeReader(tx).get(number).contents);
    std::vector<MappedBlock> blocks;
    for (auto index = tree.next_present(from); index && blocks.size() < most;
         index = tree.next_present(*index + 1)) {
      const Pointer pointer = tree.find(*index);
      blocks.push_back({*index, pointer.kind, tx.locate(pointer).extent});
    }
    return blocks;
  });
}

bool Files::is_inline(InodeNumber number) {
  return parts_.store.transact(
      [&](const Transaction& tx) { return InodeReader(tx).get(number).contents.is_inline(); });
}

}  // namespace tracklfs::lfs
