#include "lfs/stream/sender.hpp"

#include <algorithm>

#include "lfs/format/inode_attributes.hpp"
#include "lfs/format/records.hpp"
#include "lfs/tables/contents.hpp"
#include "lfs/tables/xattrs.hpp"

namespace tracklfs::lfs {
namespace {

constexpr BlockIndex kEndOfAnyFile{divide_up(kMaxFileBytes, kBlockBytes)};

template <DiskLayout T>
bool has_same_bytes(const T& one, const T& other) {
  return std::ranges::equal(bytes_of(one), bytes_of(other));
}

// Blocks that have changed, and are now all of one kind, or of one cluster.
struct ChangedRun {
  BlockIndex first;
  BlockIndex end;
  Pointer::Kind kind = Pointer::Kind::kHole;
  std::vector<FrameQueue::StoredBlock> blocks;  // unless they are holes
};

Pointer::Kind kind_of(const Pointer& pointer, StreamForm form) {
  const bool as_cluster = pointer.is_compressed() && form == StreamForm::kAsStored;
  return pointer.is_stored() && !as_cluster ? Pointer::Kind::kStored : pointer.kind;
}

std::optional<ChangedRun> next_changed_run(const Transaction& tx, Entries before,
                                           const Inode& after, BlockIndex from, BlockIndex end,
                                           StreamForm form) {
  const Entries entries = Root(after.contents).entries();
  const std::optional<BlockIndex> first = next_difference(tx, before, entries, from);
  if (!first || *first >= end) {
    return std::nullopt;
  }
  const TreeReader tree(tx, after.contents);
  ChangedRun run{*first, *first, kind_of(tree.find(*first), form)};
  if (run.kind == Pointer::Kind::kHole) {
    run.end = std::min(tree.next_present(*first).value_or(end), end);
    return run;
  }
  // A frame ends with its index node, so that looking on reads no other.
  end = std::min(end, BlockIndex{round_up(first->value + 1, kMaxFrameBlocks)});
  for (; run.end < end; ++run.end) {
    const Pointer pointer = tree.find(run.end);
    const bool is_next_cluster = run.kind == Pointer::Kind::kCompressed && !run.blocks.empty() &&
                                 pointer != run.blocks.front().pointer;
    if (kind_of(pointer, form) != run.kind || is_next_cluster ||
        pointer == TreeReader(tx, before).find(run.end)) {
      break;
    }
    run.blocks.push_back({pointer, tx.locate(pointer).extent});
  }
  return run;
}

}  // namespace

void Sender::send(const InodePair& pair) {
  report_();
  if (pair.after.is_free()) {
    queue_.push(FrameType::kFree, bytes_of(FreeFrame{pair.number.value}));
    return;
  }
  const Inode before = pair.is_same_file() ? pair.before : Inode{};
  send_attributes(pair, before.is_free());
  if (before.flags != pair.after.flags || !has_same_bytes(before.btime, pair.after.btime)) {
    queue_.push(FrameType::kExtras,
                bytes_of(ExtrasFrame{pair.after.flags.value(), pair.after.btime}));
  }
  if (before.compression != pair.after.compression && form_ == StreamForm::kAsStored) {
    queue_.push(FrameType::kCompression, bytes_of(pair.after.compression));
  }
  if (!has_same_bytes(before.xattrs, pair.after.xattrs) ||
      before.xattr_bytes != pair.after.xattr_bytes) {
    const std::vector<Xattr> xattrs =
        comparison_.transact([&](const Transaction& tx) { return read_xattrs(tx, pair.after); });
    queue_.push(FrameType::kXattrs, text_bytes(encode_xattrs(xattrs)));
  }
  if (pair.after.is_directory()) {
    send_entries(FrameType::kRemoveEntry, before, pair.after);
    send_entries(FrameType::kAddEntry, pair.after, before);
  } else if (pair.after.is_file()) {
    send_contents(pair.number, before, pair.after);
  }
}

void Sender::send_attributes(const InodePair& pair, bool is_new) {
  const Inode& inode = pair.after;
  const InodeFrame frame =
      with_attributes_of(inode, InodeFrame{.inode = pair.number.value,
                                           .flags = is_new ? InodeFrame::kNew : 0,
                                           .size = inode.size,
                                           .parent = inode.parent,
                                           .atime = inode.atime,
                                           .mtime = inode.mtime,
                                           .ctime = inode.ctime});
  BlockRef target;
  if (is_new && inode.is_symlink()) {
    target =
        comparison_.transact([&](const Transaction& tx) { return load_block(tx, inode, {0}); });
  }
  queue_.push(FrameType::kInode, bytes_of(frame),
              target ? Bytes(*target).first(std::min<uint64_t>(inode.size, kBlockBytes)) : Bytes());
}

void Sender::send_entries(FrameType type, const Inode& one, const Inode& other) {
  comparison_.for_each_entry_only_in(
      one, other, [&](InodeNumber inode, uint32_t its_type, const std::string& name) {
        report_();
        queue_.push(type, bytes_of(EntryFrame{inode.value, its_type}), text_bytes(name));
      });
}

void Sender::send_contents(InodeNumber number, const Inode& before, const Inode& after) {
  Entries old = Root(before.contents).entries();
  if (before.contents.is_inline() || after.contents.is_inline()) {
    if (has_same_bytes(before.contents, after.contents)) {
      return;
    }
    if (!all_zero(bytes_of(before.contents))) {
      send_range(FrameType::kHole, {0}, kEndOfAnyFile);
    }
    old = {};
  }
  if (after.contents.is_inline()) {
    const Bytes bytes = after.contents.bytes;
    if (after.size > 0) {
      queue_.push(FrameType::kData, bytes_of(DataFrame{0}),
                  bytes.first(std::min<uint64_t>(after.size, bytes.size())));
    }
    return;
  }
  // A file that shrinks loses its reservations beyond the end too.
  const BlockIndex end = block_at(round_up(after.size, kBlockBytes));
  send_blocks(number, old, after, {0}, end);
  send_blocks(number, after.size < before.size ? Entries{} : old, after, end, kEndOfAnyFile);
}

void Sender::send_blocks(InodeNumber number, Entries before, const Inode& after, BlockIndex from,
                         BlockIndex end) {
  while (std::optional<ChangedRun> run = comparison_.transact([&](const Transaction& tx) {
    return next_changed_run(tx, before, after, from, end, form_);
  })) {
    report_();
    from = run->end;
    if (run->kind == Pointer::Kind::kHole) {
      send_range(FrameType::kHole, run->first, run->end);
    } else if (run->kind == Pointer::Kind::kReserved) {
      send_range(FrameType::kReservation, run->first, run->end);
    } else {
      const bool is_cluster = run->kind == Pointer::Kind::kCompressed;
      queue_.push_data(is_cluster ? FrameType::kCluster : FrameType::kData, number, run->first,
                       std::move(run->blocks));
    }
  }
}

void Sender::send_range(FrameType type, BlockIndex first, BlockIndex end) {
  queue_.push(type, bytes_of(RangeFrame{first.value, end - first}));
}

}  // namespace tracklfs::lfs
