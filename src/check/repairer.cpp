#include "check/repairer.hpp"

#include <algorithm>

#include "lfs/tables/directory.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/tables/operations.hpp"
#include "lfs/tables/owner.hpp"

namespace tracklfs::check {
namespace {

// No release that a repair makes takes effect, and the lists are rebuilt from the trees. So what a
// block is does not matter, and a snapshot keeps one that the live files give up.
constexpr lfs::BlockTraits kUnaccounted{.versioned = false};

void drop_dirty(lfs::Transaction& tx, const lfs::Pointer& pointer, unsigned level) {
  if (!tx.dirty().holds(pointer)) {
    return;
  }
  if (level > 0) {
    const lfs::Entries children{tx.read(pointer), level - 1};
    for (size_t slot = 0; slot < children.size(); ++slot) {
      drop_dirty(tx, children.pointer(slot), children.level);
    }
  }
  tx.release(pointer, kUnaccounted);
}

template <size_t kBytes>
void clear_tree(lfs::Transaction& tx, lfs::TreeRoot<kBytes>& root) {
  const lfs::Entries entries = lfs::Root(root).entries();
  for (size_t slot = 0; slot < entries.size(); ++slot) {
    drop_dirty(tx, entries.pointer(slot), entries.level);
  }
  tx.change(root) = {};
}

// Moves or gives up all the blocks that share the packed bytes, and keeps the counts above right.
void fix_packed(lfs::Transaction& tx, lfs::TreeWriter tree, const Fix& fix, lfs::Pointer packed,
                lfs::Members members) {
  lfs::for_each_member(fix.owner.index, members, [&](BlockIndex index) {
    if (fix.kind == Fix::Kind::kMove) {
      tree.put(index, std::make_shared<lfs::Block>(*tx.read_packed(packed, index)));
    } else {
      tree.set(index, lfs::Pointer::lost());
    }
  });
}

// It does nothing where an earlier fix has taken the block away.
void apply_fix(lfs::Transaction& tx, const Fix& fix) {
  const std::optional<lfs::MutableRoot> root = lfs::edit_root(tx, fix.owner);
  lfs::MutableEntries entries = root ? root->entries() : lfs::MutableEntries{};
  uint64_t offset = fix.owner.index.value;
  if (entries.level < fix.owner.level || offset >= entries.reach()) {
    return;
  }
  while (entries.level > fix.owner.level) {
    lfs::Pointer& pointer = entries.pointer(offset / entries.blocks_each());
    if (!pointer.is_stored() && !pointer.is_dirty()) {
      return;
    }
    offset %= entries.blocks_each();
    entries = {tx.make_dirty(pointer, kUnaccounted), entries.level - 1};
  }
  const size_t slot = offset / entries.blocks_each();
  const MutableBytes entry = entries.bytes.subspan(slot * entries.stride(), entries.stride());
  lfs::Pointer& pointer = entries.pointer(slot);
  if (pointer.is_packed() && root->content_at(entries.level) == lfs::Content::kData &&
      (fix.kind == Fix::Kind::kMove || fix.kind == Fix::Kind::kLose)) {
    fix_packed(tx, {tx, *root}, fix, pointer, entries.sharers(slot));
    return;
  }
  tx.will_change(entry);
  switch (fix.kind) {
    case Fix::Kind::kMove:
      if (pointer.is_stored()) {
        const lfs::Content content = root->content_at(fix.owner.level);
        auto block = std::make_shared<lfs::Block>(tx.read(pointer, content));
        tx.release(pointer, kUnaccounted);
        pointer = tx.add_dirty({std::move(block), content});
      }
      return;
    case Fix::Kind::kRestore:
      tx.release(pointer, kUnaccounted);
      pointer = tx.add_dirty({std::make_shared<lfs::Block>(*fix.contents)});
      return;
    case Fix::Kind::kCut:
      drop_dirty(tx, pointer, entries.level);
      zero_bytes(entry);
      return;
    case Fix::Kind::kLose:
      pointer = lfs::Pointer::lost();
      break;
    case Fix::Kind::kRecount:
      break;
  }
  if (entries.level > 0) {
    entries.branch(slot) = lfs::Branch::of(pointer, fix.counts);
  }
}

}  // namespace

void clear_table(lfs::Transaction& tx, lfs::WideRoot& root) {
  clear_tree(tx, root);
}

void graft(lfs::Volume& volume, const SalvagedNode& node) {
  lfs::Store& store = lfs::RawAccess(volume).store;
  store.transact([&](lfs::Transaction& tx) {
    if (node.snapshot != 0) {
      return;
    }
    if (node.verified) {
      apply_fix(tx, {.kind = Fix::Kind::kRestore, .owner = node.owner, .contents = node.verified});
    } else if (node.owner.tree == lfs::TreeKind::kInodeTable) {
      apply_fix(tx, {Fix::Kind::kCut, node.owner});
      for (const auto& [index, pointer] : node.unverified) {
        lfs::TreeWriter(tx, tx.state().inode_table).set(index, pointer);
      }
    }
  });
  // Snapshots find it in the cache, where it stays while `node` lasts. This comes second, since a
  // block that the live files release leaves the cache.
  store.transact([&](const lfs::Transaction& tx) {
    if (node.verified && tx.is_shared(node.pointer)) {
      tx.cache(tx.locate(node.pointer), node.verified, lfs::Content::kMetadata);
    }
  });
}

void Repairer::drop_usage_table() {
  raw_.store.transact([&](lfs::Transaction& tx) {
    clear_tree(tx, tx.state().usage_table);
    clear_tree(tx, tx.state().usage_index);
    tx.state().log_copy = 0;
  });
}

void Repairer::fix_structures() {
  raw_.store.transact([&](lfs::Transaction& tx) {
    lfs::CheckpointRecord& state = tx.state();
    if (state.inode_table.level > lfs::kMaxLevel) {
      state.inode_table = {};
    }
    // Counting the usage table anew frees all that was waiting to be freed.
    clear_tree(tx, state.deferred_frees);
    tx.edit_totals().deferred_free_entries = 0;
  });
  for (const auto* fixes : {&diagnosis_.table_fixes, &diagnosis_.file_fixes}) {
    for (const Fix& fix : *fixes) {
      raw_.store.transact([&](lfs::Transaction& tx) { apply_fix(tx, fix); });
    }
  }
  rebuild_bitmaps();
  fix_inodes();
  for (const auto& [number, entries] : diagnosis_.graph.rebuilds()) {
    rebuild_directory(number, entries);
  }
}

void Repairer::rebuild_bitmaps() {
  raw_.store.transact([&](lfs::Transaction& tx) {
    clear_tree(tx, tx.state().inode_bitmap);
    clear_tree(tx, tx.state().orphans);
    tx.edit_totals().orphans = 0;
  });
  for (const InodeGraph::Member& member : diagnosis_.graph.members()) {
    raw_.store.transact([&](lfs::Transaction& tx) {
      lfs::set_bit(tx, tx.state().inode_bitmap, member.number, true);
      lfs::InodeTable(tx).set_orphan(member.number, member.is_orphan());
    });
  }
}

void Repairer::fix_inodes() {
  for (const InodeNumber number : diagnosis_.unusable_inodes) {
    raw_.store.transact([&](lfs::Transaction& tx) {
      if (lfs::InodeTable(tx).find(number) != nullptr) {
        lfs::Inode& inode = lfs::InodeTable(tx).edit(number);
        clear_tree(tx, inode.contents);
        clear_tree(tx, inode.xattrs);
      }
      lfs::InodeTable(tx).free(number);
    });
  }
  for (const InodeNumber number : diagnosis_.unusable_xattrs) {
    raw_.store.transact([&](lfs::Transaction& tx) {
      lfs::Inode& inode = lfs::InodeTable(tx).edit(number);
      clear_tree(tx, inode.xattrs);
      inode.xattr_bytes = 0;
    });
  }
  if (diagnosis_.graph.root_is_lost()) {
    raw_.store.transact([&](lfs::Transaction& tx) {
      const lfs::Totals before = tx.totals();
      lfs::Inode& root = lfs::InodeTable(tx).allocate({lfs::kRootInode, 1});
      tx.edit_totals() = before;
      root.mode = S_IFDIR | 0755;
      root.links = 2;
      root.parent = lfs::kRootInode.value;
      root.atime = root.mtime = root.ctime = lfs::DiskTime::of(volume_.clock().calendar());
    });
  }
  for (const InodeGraph::Member& member : diagnosis_.graph.members()) {
    if (member.is_miscounted()) {
      raw_.store.transact([&](lfs::Transaction& tx) {
        lfs::Inode& inode = lfs::InodeTable(tx).edit(member.number);
        inode.links = member.counted_links;
        inode.parent = member.named_in.value;
      });
    }
  }
}

void Repairer::rebuild_directory(InodeNumber number,
                                 const std::vector<InodeGraph::Entry>& entries) {
  raw_.store.transact([&](lfs::Transaction& tx) {
    lfs::Inode& inode = lfs::InodeTable(tx).edit(number);
    clear_tree(tx, inode.contents);
    inode.size = 0;
    inode.directory_depth = 0;
  });
  for (const InodeGraph::Entry& entry : entries) {
    raw_.store.transact([&](lfs::Transaction& tx) {
      lfs::DirectoryWriter(tx, lfs::InodeTable(tx).edit(number), volume_.superblock().hash_seed)
          .insert(entry.name, entry.inode, entry.type);
    });
  }
}

std::string Repairer::unused_name(const lfs::Transaction& tx, InodeNumber directory,
                                  std::string name) {
  const lfs::DirectoryReader reader(tx, lfs::InodeReader(tx, tx.live()).get(directory),
                                    volume_.superblock().hash_seed);
  const std::string stem = name;
  for (uint64_t suffix = 1; reader.find(name); ++suffix) {
    name = fmt::format("{}.{}", stem, suffix);
  }
  return name;
}

// Only the root's owner may look in it, since its files have lost the directories that guarded
// them.
InodeNumber Repairer::lost_and_found(lfs::Transaction& tx) {
  const lfs::InodeReader table(tx, tx.live());
  const uint64_t hash_seed = volume_.superblock().hash_seed;
  const lfs::Inode root = table.get(lfs::kRootInode);
  const auto entry = lfs::DirectoryReader(tx, root, hash_seed).find(InodeGraph::kLostAndFound);
  if (entry && entry->type == S_IFDIR) {
    return entry->inode;
  }
  const lfs::CreateRecord create{
      {lfs::kRootInode, unused_name(tx, lfs::kRootInode, std::string(InodeGraph::kLostAndFound))},
      lfs::choose_free_inode(tx),
      {S_IFDIR | 0700, root.uid, root.gid}};
  lfs::apply_record(tx, volume_.superblock(), {volume_.clock().calendar(), create});
  return create.file.inode;
}

void Repairer::fill_lost_and_found() {
  std::optional<InodeNumber> home;
  for (const InodeGraph::Member& member : diagnosis_.graph.members()) {
    if (!member.nameless) {
      continue;
    }
    if (!home) {
      home = raw_.store.transact([&](lfs::Transaction& tx) { return lost_and_found(tx); });
    }
    raw_.store.transact([&](lfs::Transaction& tx) {
      const std::string name = unused_name(tx, *home, InodeGraph::found_name(member.number));
      lfs::Inode& directory = lfs::InodeTable(tx).edit(*home);
      lfs::DirectoryWriter(tx, directory, volume_.superblock().hash_seed)
          .insert(name, member.number, member.type);
      directory.links += member.is_directory() ? 1 : 0;
      lfs::InodeTable(tx).edit(member.number).parent = home->value;
    });
  }
}

lfs::Inode& Repairer::add_found_file(lfs::Transaction& tx, std::string name,
                                     InodeNumber owned_like) {
  const lfs::Inode model = lfs::InodeReader(tx, tx.live()).get(owned_like);
  const InodeNumber home = lost_and_found(tx);
  const lfs::CreateRecord create{{home, unused_name(tx, home, std::move(name))},
                                 lfs::choose_free_inode(tx),
                                 {S_IFREG | 0600, model.uid, model.gid}};
  lfs::apply_record(tx, volume_.superblock(), {volume_.clock().calendar(), create});
  lfs::Inode& file = lfs::InodeTable(tx).edit(create.file.inode);
  file.contents = {};
  return file;
}

void Repairer::leave_text(std::string_view name, std::string_view text) {
  raw_.store.transact([&](lfs::Transaction& tx) {
    lfs::Inode& file = add_found_file(tx, std::string(name), lfs::kRootInode);
    file.size = text.size();
    for (BlockIndex index; byte_offset(index) < text.size(); ++index) {
      auto block = std::make_shared<lfs::Block>();
      copy_bytes(*block, text_bytes(text.substr(byte_offset(index), kBlockBytes)));
      lfs::TreeWriter(tx, {file.contents, lfs::Content::kData}).put(index, std::move(block));
    }
  });
}

void Repairer::keep_unverified(InodeNumber number, std::span<const SalvagedNode> nodes) {
  raw_.store.transact([&](lfs::Transaction& tx) {
    const lfs::Inode original = lfs::InodeReader(tx, tx.live()).get(number);
    lfs::Inode& copy = add_found_file(tx, unverified_name(number), number);
    for (const SalvagedNode& node : nodes) {
      for (const auto& [index, pointer] : node.unverified) {
        lfs::TreeWriter(tx, {copy.contents, lfs::Content::kData}).set(index, pointer);
        const uint64_t end = byte_offset(index + 1);
        const bool is_last = end - original.size < kBlockBytes;
        copy.size = std::max<uint64_t>(copy.size, is_last ? original.size.value() : end);
      }
    }
  });
}

void Repairer::move_strays() {
  for (const lfs::Owner& owner : diagnosis_.strays) {
    // The other tables are made anew.
    const lfs::TreeKind tree = owner.tree;
    if (tree == lfs::TreeKind::kContents || tree == lfs::TreeKind::kXattrs ||
        tree == lfs::TreeKind::kInodeTable) {
      raw_.store.transact([&](lfs::Transaction& tx) { apply_fix(tx, {Fix::Kind::kMove, owner}); });
    }
  }
}

}  // namespace tracklfs::check
