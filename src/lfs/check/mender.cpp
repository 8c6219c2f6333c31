#include "lfs/check/mender.hpp"

#include <algorithm>

#include "lfs/tables/directory.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/tables/operations.hpp"

namespace lfs {

// Makes the root's own block dirty. Empty where the tree is gone.
MutableEntries Mender::root_of(const Owner& owner) {
  const auto entries = [](auto& root) {
    return root.level <= kMaxLevel ? MutableEntries{root.bytes, root.level} : MutableEntries{};
  };
  if (WideRoot* root = store_.state().root_of(owner.tree)) {
    return entries(*root);
  }
  InodeTable table(store_);
  if (owner.tree == TreeKind::kCheckpoint || table.find(owner.inode) == nullptr) {
    return {};
  }
  Inode& inode = table.edit(owner.inode);
  return owner.tree == TreeKind::kXattrs ? entries(inode.xattrs) : entries(inode.contents);
}

void Mender::drop_dirty(const Pointer& pointer, unsigned level) {
  if (!store_.dirty().holds(pointer)) {
    return;
  }
  if (level > 0) {
    const Entries children{store_.read(pointer), level - 1};
    for (size_t slot = 0; slot < children.size(); ++slot) {
      drop_dirty(children.pointer(slot), children.level);
    }
  }
  store_.release(pointer);
}

template <size_t kBytes>
void Mender::clear(TreeRoot<kBytes>& root) {
  const Entries entries = root.level <= kMaxLevel ? Entries{root.bytes, root.level} : Entries{};
  for (size_t slot = 0; slot < entries.size(); ++slot) {
    drop_dirty(entries.pointer(slot), entries.level);
  }
  store_.change(root) = {};
}

void Mender::drop_usage_table() {
  store_.transact([&] {
    clear(store_.state().usage_table);
    clear(store_.state().usage_index);
    store_.state().log_copy = 0;
  });
}

// Inside a transaction. It does nothing where an earlier mend has taken the block away.
void Mender::apply(const Mend& mend) {
  MutableEntries entries = root_of(mend.owner);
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
    entries = {store_.make_dirty(pointer), entries.level - 1};
  }
  const size_t slot = offset / entries.blocks_each();
  const MutableBytes entry = entries.bytes.subspan(slot * entries.stride(), entries.stride());
  Pointer& pointer = entries.pointer(slot);
  store_.will_change(entry);
  switch (mend.kind) {
    case Mend::Kind::kMove:
      if (pointer.is_stored()) {
        const bool is_data = mend.owner.tree == TreeKind::kContents && mend.owner.level == 0 &&
                             InodeTable(store_).get(mend.owner.inode).is_file();
        const Content content = is_data ? Content::kData : Content::kMetadata;
        auto block = std::make_shared<Block>(store_.read(pointer, content));
        store_.release(pointer);
        pointer = store_.add_dirty({std::move(block), content});
      }
      return;
    case Mend::Kind::kCut:
      drop_dirty(pointer, entries.level);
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

void Mender::mend_structures() {
  store_.transact([&] {
    CheckpointRecord& state = store_.state();
    if (state.inode_table.level > kMaxLevel) {
      state.inode_table = {};
    }
    // Counting the usage table anew frees all that the graveyard held.
    clear(state.graveyard);
    store_.edit_totals().graveyard_entries = 0;
  });
  for (const auto* mends : {&survey_.table_mends, &survey_.file_mends}) {
    for (const Mend& mend : *mends) {
      store_.transact([&] { apply(mend); });
    }
  }
  rebuild_bitmaps();
  mend_inodes();
  for (const auto& [number, entries] : survey_.census.rebuilds()) {
    rebuild_directory(number, entries);
  }
}

void Mender::rebuild_bitmaps() {
  store_.transact([&] {
    clear(store_.state().inode_bitmap);
    clear(store_.state().orphans);
    store_.edit_totals().orphans = 0;
  });
  for (const Census::Member& member : survey_.census.members()) {
    store_.transact([&] {
      Bitmap(store_, store_.state().inode_bitmap).set(member.number, true);
      InodeTable(store_).set_orphan(member.number, member.is_orphan());
    });
  }
}

void Mender::mend_inodes() {
  InodeTable table(store_);
  for (const InodeNumber number : survey_.unusable_inodes) {
    store_.transact([&] {
      if (table.find(number) != nullptr) {
        Inode& inode = table.edit(number);
        clear(inode.contents);
        clear(inode.xattrs);
      }
      table.free(number);
    });
  }
  for (const InodeNumber number : survey_.unusable_xattrs) {
    store_.transact([&] {
      Inode& inode = table.edit(number);
      clear(inode.xattrs);
      inode.xattr_bytes = 0;
    });
  }
  if (survey_.census.root_is_lost()) {
    store_.transact([&] {
      const Totals before = store_.totals();
      Inode& root = table.allocate({kRootInode, 1});
      store_.edit_totals() = before;
      root.mode = S_IFDIR | 0755;
      root.links = 2;
      root.parent = kRootInode.value;
      root.atime = root.mtime = root.ctime = DiskTime::of(parts_.clock.calendar());
    });
  }
  for (const Census::Member& member : survey_.census.members()) {
    if (member.is_miscounted()) {
      store_.transact([&] {
        Inode& inode = table.edit(member.number);
        inode.links = member.counted_links;
        inode.parent = member.named_in.value;
      });
    }
  }
}

void Mender::rebuild_directory(InodeNumber number, const std::vector<Census::Entry>& entries) {
  InodeTable table(store_);
  store_.transact([&] {
    Inode& inode = table.edit(number);
    clear(inode.contents);
    inode.size = 0;
    inode.directory_depth = 0;
  });
  for (const Census::Entry& entry : entries) {
    store_.transact([&] {
      DirectoryWriter(store_, table.edit(number), parts_.super.hash_seed)
          .insert(entry.name, entry.inode, entry.type);
    });
  }
}

std::string Mender::unused_name(InodeNumber directory, std::string name) {
  const DirectoryReader reader(store_, InodeTable(store_).get(directory), parts_.super.hash_seed);
  const std::string stem = name;
  for (uint64_t suffix = 1; reader.find(name); ++suffix) {
    name = fmt::format("{}.{}", stem, suffix);
  }
  return name;
}

// Only the root's owner may look in it, since its files have lost the directories that guarded
// them.
InodeNumber Mender::lost_and_found() {
  const InodeTable table(store_);
  const uint64_t hash_seed = parts_.super.hash_seed;
  const Inode root = table.get(kRootInode);
  const auto entry = DirectoryReader(store_, root, hash_seed).find(Census::kLostAndFound);
  if (entry && entry->type == S_IFDIR) {
    return entry->inode;
  }
  const CreateRecord create{
      {kRootInode, unused_name(kRootInode, std::string(Census::kLostAndFound))},
      table.choose_free(),
      {S_IFDIR | 0700, root.uid, root.gid}};
  apply_record(store_, hash_seed, {parts_.clock.calendar(), create});
  return create.file.inode;
}

void Mender::fill_lost_and_found() {
  InodeTable table(store_);
  std::optional<InodeNumber> home;
  for (const Census::Member& member : survey_.census.members()) {
    if (!member.nameless) {
      continue;
    }
    if (!home) {
      home = store_.transact([&] { return lost_and_found(); });
    }
    store_.transact([&] {
      const std::string name = unused_name(*home, Census::found_name(member.number));
      Inode& directory = table.edit(*home);
      DirectoryWriter(store_, directory, parts_.super.hash_seed)
          .insert(name, member.number, member.type);
      directory.links += member.is_directory() ? 1 : 0;
      table.edit(member.number).parent = home->value;
    });
  }
}

void Mender::move_strays() {
  for (const Owner& owner : survey_.strays) {
    // The other tables are made anew.
    const TreeKind tree = owner.tree;
    if (tree == TreeKind::kContents || tree == TreeKind::kXattrs || tree == TreeKind::kInodeTable) {
      store_.transact([&] { apply({Mend::Kind::kMove, owner}); });
    }
  }
}

}  // namespace lfs
