#include "check/repairer.hpp"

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

// It does nothing where an earlier fix has taken the block away.
void apply_fix(Transaction& tx, const Fix& fix) {
  const std::optional<MutableRoot> root = edit_root(tx, fix.owner);
  MutableEntries entries = root ? root->entries() : MutableEntries{};
  uint64_t offset = fix.owner.index.value;
  if (entries.level < fix.owner.level || offset >= entries.reach()) {
    return;
  }
  while (entries.level > fix.owner.level) {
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
  switch (fix.kind) {
    case Fix::Kind::kMove:
      if (pointer.is_stored()) {
        const Content content = root->content_at(fix.owner.level);
        auto block = std::make_shared<Block>(tx.read(pointer, content));
        tx.release(pointer);
        pointer = tx.add_dirty({std::move(block), content});
      }
      return;
    case Fix::Kind::kCut:
      drop_dirty(tx, pointer, entries.level);
      zero_bytes(entry);
      return;
    case Fix::Kind::kLose:
      pointer = Pointer::lost();
      break;
    case Fix::Kind::kRecount:
      break;
  }
  if (entries.level > 0) {
    entries.branch(slot).blocks = fix.counts.blocks;
    entries.branch(slot).index_nodes = fix.counts.index_nodes;
  }
}

}  // namespace

void Repairer::drop_usage_table() {
  raw_.store.transact([&](Transaction& tx) {
    clear_tree(tx, tx.state().usage_table);
    clear_tree(tx, tx.state().usage_index);
    tx.state().log_copy = 0;
  });
}

void Repairer::fix_structures() {
  raw_.store.transact([&](Transaction& tx) {
    CheckpointRecord& state = tx.state();
    if (state.inode_table.level > kMaxLevel) {
      state.inode_table = {};
    }
    // Counting the usage table anew frees all that was waiting to be freed.
    clear_tree(tx, state.deferred_frees);
    tx.edit_totals().deferred_free_entries = 0;
  });
  for (const auto* fixes : {&diagnosis_.table_fixes, &diagnosis_.file_fixes}) {
    for (const Fix& fix : *fixes) {
      raw_.store.transact([&](Transaction& tx) { apply_fix(tx, fix); });
    }
  }
  rebuild_bitmaps();
  fix_inodes();
  for (const auto& [number, entries] : diagnosis_.graph.rebuilds()) {
    rebuild_directory(number, entries);
  }
}

void Repairer::rebuild_bitmaps() {
  raw_.store.transact([&](Transaction& tx) {
    clear_tree(tx, tx.state().inode_bitmap);
    clear_tree(tx, tx.state().orphans);
    tx.edit_totals().orphans = 0;
  });
  for (const InodeGraph::Member& member : diagnosis_.graph.members()) {
    raw_.store.transact([&](Transaction& tx) {
      set_bit(tx, tx.state().inode_bitmap, member.number, true);
      InodeTable(tx).set_orphan(member.number, member.is_orphan());
    });
  }
}

void Repairer::fix_inodes() {
  for (const InodeNumber number : diagnosis_.unusable_inodes) {
    raw_.store.transact([&](Transaction& tx) {
      if (InodeTable(tx).find(number) != nullptr) {
        Inode& inode = InodeTable(tx).edit(number);
        clear_tree(tx, inode.contents);
        clear_tree(tx, inode.xattrs);
      }
      InodeTable(tx).free(number);
    });
  }
  for (const InodeNumber number : diagnosis_.unusable_xattrs) {
    raw_.store.transact([&](Transaction& tx) {
      Inode& inode = InodeTable(tx).edit(number);
      clear_tree(tx, inode.xattrs);
      inode.xattr_bytes = 0;
    });
  }
  if (diagnosis_.graph.root_is_lost()) {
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
  for (const InodeGraph::Member& member : diagnosis_.graph.members()) {
    if (member.is_miscounted()) {
      raw_.store.transact([&](Transaction& tx) {
        Inode& inode = InodeTable(tx).edit(member.number);
        inode.links = member.counted_links;
        inode.parent = member.named_in.value;
      });
    }
  }
}

void Repairer::rebuild_directory(InodeNumber number,
                                 const std::vector<InodeGraph::Entry>& entries) {
  raw_.store.transact([&](Transaction& tx) {
    Inode& inode = InodeTable(tx).edit(number);
    clear_tree(tx, inode.contents);
    inode.size = 0;
    inode.directory_depth = 0;
  });
  for (const InodeGraph::Entry& entry : entries) {
    raw_.store.transact([&](Transaction& tx) {
      DirectoryWriter(tx, InodeTable(tx).edit(number), volume_.superblock().hash_seed)
          .insert(entry.name, entry.inode, entry.type);
    });
  }
}

std::string Repairer::unused_name(const Transaction& tx, InodeNumber directory, std::string name) {
  const DirectoryReader reader(tx, InodeReader(tx).get(directory), volume_.superblock().hash_seed);
  const std::string stem = name;
  for (uint64_t suffix = 1; reader.find(name); ++suffix) {
    name = fmt::format("{}.{}", stem, suffix);
  }
  return name;
}

// Only the root's owner may look in it, since its files have lost the directories that guarded
// them.
InodeNumber Repairer::lost_and_found(Transaction& tx) {
  const InodeReader table(tx);
  const uint64_t hash_seed = volume_.superblock().hash_seed;
  const Inode root = table.get(kRootInode);
  const auto entry = DirectoryReader(tx, root, hash_seed).find(InodeGraph::kLostAndFound);
  if (entry && entry->type == S_IFDIR) {
    return entry->inode;
  }
  const CreateRecord create{
      {kRootInode, unused_name(tx, kRootInode, std::string(InodeGraph::kLostAndFound))},
      choose_free_inode(tx),
      {S_IFDIR | 0700, root.uid, root.gid}};
  apply_record(tx, hash_seed, {volume_.clock().calendar(), create});
  return create.file.inode;
}

void Repairer::fill_lost_and_found() {
  std::optional<InodeNumber> home;
  for (const InodeGraph::Member& member : diagnosis_.graph.members()) {
    if (!member.nameless) {
      continue;
    }
    if (!home) {
      home = raw_.store.transact([&](Transaction& tx) { return lost_and_found(tx); });
    }
    raw_.store.transact([&](Transaction& tx) {
      const std::string name = unused_name(tx, *home, InodeGraph::found_name(member.number));
      Inode& directory = InodeTable(tx).edit(*home);
      DirectoryWriter(tx, directory, volume_.superblock().hash_seed)
          .insert(name, member.number, member.type);
      directory.links += member.is_directory() ? 1 : 0;
      InodeTable(tx).edit(member.number).parent = home->value;
    });
  }
}

void Repairer::move_strays() {
  for (const Owner& owner : diagnosis_.strays) {
    // The other tables are made anew.
    const TreeKind tree = owner.tree;
    if (tree == TreeKind::kContents || tree == TreeKind::kXattrs || tree == TreeKind::kInodeTable) {
      raw_.store.transact([&](Transaction& tx) { apply_fix(tx, {Fix::Kind::kMove, owner}); });
    }
  }
}

}  // namespace lfs
