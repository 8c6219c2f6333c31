#include "check/mender.hpp"

#include <algorithm>

#include "lfs/tables/directory.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/tables/operations.hpp"
#include "lfs/tables/owner.hpp"

namespace lfs {
namespace {

void drop_dirty(Transaction& tx, const Pointer& pointer, unsigned level) {
  if (!tx.dirty().holds(pointer)) {
    return;
  }
  if (level > 0) {
    const Entries children{tx.read(pointer), level - 1};
    for (size_t slot = 0; slot < children.size(); ++slot) {
      drop_dirty(tx, children.pointer(slot), children.level);
    }
  }
  tx.release(pointer);
}

template <size_t kBytes>
void clear_tree(Transaction& tx, TreeRoot<kBytes>& root) {
  const Entries entries = Root(root).entries();
  for (size_t slot = 0; slot < entries.size(); ++slot) {
    drop_dirty(tx, entries.pointer(slot), entries.level);
  }
  tx.change(root) = {};
}

// It does nothing where an earlier mend has taken the block away.
void apply_mend(Transaction& tx, const Mend& mend) {
  const std::optional<MutableRoot> root = edit_root(tx, mend.owner);
  MutableEntries entries = root ? root->entries() : MutableEntries{};
  uint64_t offset = mend.owner.index.value;
  if (entries.level < mend.owner.level || offset >= entries.reach()) {
    return;
  }
  while (entries.level > mend.owner.level) {
    Pointer& pointer = entries.pointer(offset / entries.blocks_each());
    if (!pointer.is_stored() && !pointer.is_dirty()) {
      return;
    }
    offset %= entries.blocks_each();
    entries = {tx.make_dirty(pointer), entries.level - 1};
  }
  const size_t slot = offset / entries.blocks_each();
  const MutableBytes entry = entries.bytes.subspan(slot * entries.stride(), entries.stride());
  Pointer& pointer = entries.pointer(slot);
  tx.will_change(entry);
  switch (mend.kind) {
    case Mend::Kind::kMove:
      if (pointer.is_stored()) {
        const Content content = root->content_at(mend.owner.level);
        auto block = std::make_shared<Block>(tx.read(pointer, content));
        tx.release(pointer);
        pointer = tx.add_dirty({std::move(block), content});
      }
      return;
    case Mend::Kind::kCut:
      drop_dirty(tx, pointer, entries.level);
      zero_bytes(entry);
      return;
    case Mend::Kind::kLose:
      pointer = Pointer::lost();
      break;
    case Mend::Kind::kRecount:
      break;
  }
  if (entries.level > 0) {
    entries.branch(slot).blocks = mend.counts.blocks;
    entries.branch(slot).index_nodes = mend.counts.index_nodes;
  }
}

}  // namespace

void Mender::drop_usage_table() {
  raw_.store.transact([&](Transaction& tx) {
    clear_tree(tx, tx.state().usage_table);
    clear_tree(tx, tx.state().usage_index);
    tx.state().log_copy = 0;
  });
}

void Mender::mend_structures() {
  raw_.store.transact([&](Transaction& tx) {
    CheckpointRecord& state = tx.state();
    if (state.inode_table.level > kMaxLevel) {
      state.inode_table = {};
    }
    // Counting the usage table anew frees all that the graveyard held.
    clear_tree(tx, state.graveyard);
    tx.edit_totals().graveyard_entries = 0;
  });
  for (const auto* mends : {&survey_.table_mends, &survey_.file_mends}) {
    for (const Mend& mend : *mends) {
      raw_.store.transact([&](Transaction& tx) { apply_mend(tx, mend); });
    }
  }
  rebuild_bitmaps();
  mend_inodes();
  for (const auto& [number, entries] : survey_.census.rebuilds()) {
    rebuild_directory(number, entries);
  }
}

void Mender::rebuild_bitmaps() {
  raw_.store.transact([&](Transaction& tx) {
    clear_tree(tx, tx.state().inode_bitmap);
    clear_tree(tx, tx.state().orphans);
    tx.edit_totals().orphans = 0;
  });
  for (const Census::Member& member : survey_.census.members()) {
    raw_.store.transact([&](Transaction& tx) {
      set_bit(tx, tx.state().inode_bitmap, member.number, true);
      InodeTable(tx).set_orphan(member.number, member.is_orphan());
    });
  }
}

void Mender::mend_inodes() {
  for (const InodeNumber number : survey_.unusable_inodes) {
    raw_.store.transact([&](Transaction& tx) {
      if (InodeTable(tx).find(number) != nullptr) {
        Inode& inode = InodeTable(tx).edit(number);
        clear_tree(tx, inode.contents);
        clear_tree(tx, inode.xattrs);
      }
      InodeTable(tx).free(number);
    });
  }
  for (const InodeNumber number : survey_.unusable_xattrs) {
    raw_.store.transact([&](Transaction& tx) {
      Inode& inode = InodeTable(tx).edit(number);
      clear_tree(tx, inode.xattrs);
      inode.xattr_bytes = 0;
    });
  }
  if (survey_.census.root_is_lost()) {
    raw_.store.transact([&](Transaction& tx) {
      const Totals before = tx.totals();
      Inode& root = InodeTable(tx).allocate({kRootInode, 1});
      tx.edit_totals() = before;
      root.mode = S_IFDIR | 0755;
      root.links = 2;
      root.parent = kRootInode.value;
      root.atime = root.mtime = root.ctime = DiskTime::of(volume_.clock().calendar());
    });
  }
  for (const Census::Member& member : survey_.census.members()) {
    if (member.is_miscounted()) {
      raw_.store.transact([&](Transaction& tx) {
        Inode& inode = InodeTable(tx).edit(member.number);
        inode.links = member.counted_links;
        inode.parent = member.named_in.value;
      });
    }
  }
}

void Mender::rebuild_directory(InodeNumber number, const std::vector<Census::Entry>& entries) {
  raw_.store.transact([&](Transaction& tx) {
    Inode& inode = InodeTable(tx).edit(number);
    clear_tree(tx, inode.contents);
    inode.size = 0;
    inode.directory_depth = 0;
  });
  for (const Census::Entry& entry : entries) {
    raw_.store.transact([&](Transaction& tx) {
      DirectoryWriter(tx, InodeTable(tx).edit(number), volume_.superblock().hash_seed)
          .insert(entry.name, entry.inode, entry.type);
    });
  }
}

std::string Mender::unused_name(const Transaction& tx, InodeNumber directory, std::string name) {
  const DirectoryReader reader(tx, InodeReader(tx).get(directory), volume_.superblock().hash_seed);
  const std::string stem = name;
  for (uint64_t suffix = 1; reader.find(name); ++suffix) {
    name = fmt::format("{}.{}", stem, suffix);
  }
  return name;
}

// Only the root's owner may look in it, since its files have lost the directories that guarded
// them.
InodeNumber Mender::lost_and_found(Transaction& tx) {
  const InodeReader table(tx);
  const uint64_t hash_seed = volume_.superblock().hash_seed;
  const Inode root = table.get(kRootInode);
  const auto entry = DirectoryReader(tx, root, hash_seed).find(Census::kLostAndFound);
  if (entry && entry->type == S_IFDIR) {
    return entry->inode;
  }
  const CreateRecord create{
      {kRootInode, unused_name(tx, kRootInode, std::string(Census::kLostAndFound))},
      choose_free_inode(tx),
      {S_IFDIR | 0700, root.uid, root.gid}};
  apply_record(tx, hash_seed, {volume_.clock().calendar(), create});
  return create.file.inode;
}

void Mender::fill_lost_and_found() {
  std::optional<InodeNumber> home;
  for (const Census::Member& member : survey_.census.members()) {
    if (!member.nameless) {
      continue;
    }
    if (!home) {
      home = raw_.store.transact([&](Transaction& tx) { return lost_and_found(tx); });
    }
    raw_.store.transact([&](Transaction& tx) {
      const std::string name = unused_name(tx, *home, Census::found_name(member.number));
      Inode& directory = InodeTable(tx).edit(*home);
      DirectoryWriter(tx, directory, volume_.superblock().hash_seed)
          .insert(name, member.number, member.type);
      directory.links += member.is_directory() ? 1 : 0;
      InodeTable(tx).edit(member.number).parent = home->value;
    });
  }
}

void Mender::move_strays() {
  for (const Owner& owner : survey_.strays) {
    // The other tables are made anew.
    const TreeKind tree = owner.tree;
    if (tree == TreeKind::kContents || tree == TreeKind::kXattrs || tree == TreeKind::kInodeTable) {
      raw_.store.transact([&](Transaction& tx) { apply_mend(tx, {Mend::Kind::kMove, owner}); });
    }
  }
}

}  // namespace lfs
