#include "lfs/tables/inode_table.hpp"

#include <algorithm>

#include "lfs/format/inode_attributes.hpp"

namespace tracklfs::lfs {
namespace {

constexpr InodeNumber kInodeLimit{uint64_t{1} << kInodeBits};

BlockIndex block_of_inode(InodeNumber number) {
  return {number.value / kInodesPerBlock};
}

size_t offset_of_inode(InodeNumber number) {
  return number.value % kInodesPerBlock * sizeof(Inode);
}

bool may_have_dirty_data(const Transaction& tx, const Inode& inode) {
  const Entries entries = Root(inode.contents).entries();
  bool dirty = false;
  for (size_t slot = 0; slot < entries.size(); ++slot) {
    dirty = dirty || entries.pointer(slot).is_dirty();
  }
  return dirty && inode.is_file() && tx.dirty().count(Content::kData) > 0;
}

}  // namespace

const Inode* InodeReader::find(InodeNumber number) const {
  if (number == kSnapshotsInode) {
    return &tx_.snapshots().directory();
  }
  if (snapshot_of(number) != 0) {
    const Snapshot* snapshot = tx_.snapshots().numbered(snapshot_of(number));
    return snapshot != nullptr ? InodeReader(tx_, View::of(*snapshot)).find(in_snapshot(0, number))
                               : nullptr;
  }
  const Block* block = TreeReader(tx_, view_.inode_table).read(block_of_inode(number));
  if (block == nullptr) {
    return nullptr;
  }
  const auto& inode = view_as<Inode>(std::span(*block).subspan(offset_of_inode(number)));
  return inode.is_free() ? nullptr : &inode;
}

const Inode& InodeReader::get(InodeNumber number) const {
  const Inode* inode = find(number);
  if (inode == nullptr) {
    fail(ESTALE, "inode {} is not in use", number.value);
  }
  return *inode;
}

const Inode& InodeReader::get(FileId file) const {
  const Inode& inode = get(file.inode);
  if (inode.incarnation != file.incarnation) {
    fail(ESTALE, "inode {} belongs to another file", file.inode.value);
  }
  return inode;
}

Pointer InodeReader::holder_of(InodeNumber number) const {
  if (number == kSnapshotsInode) {
    return {};
  }
  if (snapshot_of(number) != 0) {
    const Snapshot* snapshot = tx_.snapshots().numbered(snapshot_of(number));
    return snapshot != nullptr
               ? InodeReader(tx_, View::of(*snapshot)).holder_of(in_snapshot(0, number))
               : Pointer{};
  }
  return TreeReader(tx_, view_.inode_table).find(block_of_inode(number));
}

Inode InodeReader::copy_of(InodeNumber number) const {
  if (ListedInodes& listed = tx_.listed_inodes(); !listed.empty()) {
    if (const std::optional<Inode> inode = listed.find(number, holder_of(number))) {
      return *inode;
    }
  }
  return get(number);
}

Inode& InodeTable::edit_slot(InodeNumber number) {
  if (snapshot_of(number) != 0) {
    fail(EROFS);
  }
  Block& block = TreeWriter(tx_, tx_.state().inode_table).edit(block_of_inode(number));
  return tx_.change(edit_as<Inode>(std::span(block).subspan(offset_of_inode(number))));
}

Inode& InodeTable::edit(InodeNumber number) {
  get(number);
  return edit_slot(number);
}

Inode& InodeTable::edit(FileId file) {
  get(file);
  return edit_slot(file.inode);
}

Stat InodeReader::stat(InodeNumber number) const {
  const Inode inode = copy_of(number);
  const BlockCounts contents = TreeReader(tx_, inode.contents).counts();
  const BlockCounts xattrs = TreeReader(tx_, inode.xattrs).counts();
  const uint64_t blocks =
      contents.blocks + contents.index_nodes + xattrs.blocks + xattrs.index_nodes;
  // Archivers take a file without blocks for a hole, so one that lives in its inode claims one.
  const bool inline_file = inode.is_file() && inode.contents.is_inline();
  return with_attributes_of(
      inode,
      Stat{.inode = number,
           .size = inode.is_directory() ? std::max<uint64_t>(contents.blocks, 1) * kBlockBytes
                                        : inode.size.value(),
           .blocks = blocks + (inline_file ? 1 : 0),
           .sectors = charge_of_blocks(blocks + (inline_file ? 1 : 0), contents.saved_bytes) /
                      kSectorBytes,
           .atime = inode.atime.value(),
           .mtime = inode.mtime.value(),
           .ctime = inode.ctime.value(),
           .btime = inode.btime.value(),
           .flags = inode.flags,
           .has_xattrs = inode.has_xattrs(),
           .may_shrink = may_have_dirty_data(tx_, inode),
           .compression = inode.compression});
}

// Numbers rise, so that files made together share blocks, and start over once most are free.
FileId choose_free_inode(const Transaction& tx) {
  static constexpr uint64_t kMinLap = 4096;
  const Totals& totals = tx.totals();
  const bool start_over = totals.next_inode > 2 * totals.inodes + kMinLap;
  const InodeNumber from =
      std::max(kRootInode, InodeNumber{start_over ? 0 : totals.next_inode.value()});
  return {BitmapReader(tx, tx.live().inode_bitmap).next_absent(from), totals.next_incarnation};
}

Inode& InodeTable::allocate(FileId file) {
  if (file.inode < kRootInode || file.inode >= kInodeLimit || find(file.inode) != nullptr) {
    fail(EIO, "inode {} is not free", file.inode.value);
  }
  set_bit(tx_, tx_.state().inode_bitmap, file.inode, true);
  Totals& totals = tx_.edit_totals();
  ++totals.inodes;
  totals.next_inode = file.inode.value + 1;
  totals.next_incarnation = file.incarnation + 1;
  return edit_slot(file.inode) = {.incarnation = file.incarnation};
}

void InodeTable::free(InodeNumber number) {
  edit_slot(number) = {};
  TreeWriter table(tx_, tx_.state().inode_table);
  if (all_zero(table.edit(block_of_inode(number)))) {
    table.erase(block_of_inode(number));
  }
  set_bit(tx_, tx_.state().inode_bitmap, number, false);
  --tx_.edit_totals().inodes;
}

void InodeTable::set_orphan(InodeNumber number, bool orphan) {
  if (is_orphan(number) != orphan) {
    set_bit(tx_, tx_.state().orphans, number, orphan);
    orphan ? ++tx_.edit_totals().orphans : --tx_.edit_totals().orphans;
  }
}

std::optional<InodeNumber> InodeReader::next_orphan(InodeNumber from) const {
  return BitmapReader(tx_, view_.orphans).next_member(from);
}

bool InodeReader::is_orphan(InodeNumber number) const {
  return BitmapReader(tx_, view_.orphans).contains(number);
}

}  // namespace tracklfs::lfs
