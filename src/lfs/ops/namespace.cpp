#include "lfs/ops/namespace.hpp"

#include "lfs/tables/directory.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/tables/operations.hpp"

namespace tracklfs::lfs {
namespace {

// Cookie 1 follows ".", and 2 follows "..". Any other resumes at the key that is 2 less.
constexpr uint64_t kFirstKeyCookie = 2;

// A directory's entries, and its parent, are in the same snapshot as itself.
InodeNumber beside(InodeNumber directory, InodeNumber number) {
  return in_snapshot(snapshot_of(directory), number);
}

InodeNumber parent_of(InodeNumber number, const Inode& inode) {
  if (number == kSnapshotsInode) {
    return kRootInode;
  }
  const bool is_snapshot_root = number != kRootInode && in_snapshot(0, number) == kRootInode;
  return is_snapshot_root ? kSnapshotsInode : beside(number, {inode.parent});
}

InodeNumber root_of_snapshot(const Snapshot& snapshot) {
  return in_snapshot(snapshot.record.number, kRootInode);
}

bool names_snapshots(const Transaction& tx, InodeNumber directory, std::string_view name) {
  return directory == kRootInode && name == kSnapshotsName && tx.has_snapshots_directory();
}

EntryName require_changeable(const Transaction& tx, const EntryName& entry) {
  if (names_snapshots(tx, entry.directory, entry.name)) {
    fail(EPERM, "{} holds the volume's snapshots", kSnapshotsName);
  }
  return entry;
}

// Their generations serve as keys.
void list_snapshots(const Transaction& tx, uint64_t key, size_t most,
                    std::vector<DirectoryEntry>& listed) {
  const SnapshotSet::ByGeneration& kept = tx.snapshots().kept();
  for (auto each = kept.lower_bound(static_cast<Generation>(std::min<uint64_t>(key, UINT32_MAX)));
       each != kept.end() && listed.size() < most; ++each) {
    const auto& [generation, snapshot] = *each;
    if (snapshot.record.state == SnapshotRecord::State::kKept) {
      listed.push_back({std::string(snapshot.record.name_text()), root_of_snapshot(snapshot),
                        S_IFDIR, generation + 1 + kFirstKeyCookie});
    }
  }
}

}  // namespace

std::optional<InodeNumber> Namespace::find(const Transaction& tx, InodeNumber directory,
                                           std::string_view name) {
  const Inode& inode = InodeReader(tx).get(directory);
  const DirectoryReader reader(tx, inode, parts_.super.hash_seed);
  if (name == "..") {
    return inode.links > 0 ? std::optional(parent_of(directory, inode)) : std::nullopt;
  }
  check_name(name);
  if (names_snapshots(tx, directory, name)) {
    return kSnapshotsInode;
  }
  if (directory == kSnapshotsInode) {
    const Snapshot* snapshot = tx.snapshots().named(name);
    return snapshot != nullptr ? std::optional(root_of_snapshot(*snapshot)) : std::nullopt;
  }
  const std::optional<BucketEntry> entry = reader.find(name);
  return entry ? std::optional(beside(directory, entry->inode)) : std::nullopt;
}

std::optional<Stat> Namespace::lookup(InodeNumber directory, std::string_view name) {
  if (name == ".") {
    return inodes_.hold(directory);
  }
  return parts_.store.transact([&](Irreversible& tx) -> std::optional<Stat> {
    const std::optional<InodeNumber> found = find(tx, directory, name);
    if (!found) {
      return std::nullopt;
    }
    const Stat stat = InodeReader(tx).stat(*found);
    inodes_.add_reference(tx, *found);
    return stat;
  });
}

std::vector<DirectoryEntry> Namespace::list(InodeNumber directory, uint64_t cookie, size_t most) {
  std::vector<DirectoryEntry> listed;
  const Stat stat = parts_.store.transact([&](const Transaction& tx) {
    const InodeReader table(tx);
    const Inode& inode = table.get(directory);
    const DirectoryReader reader(tx, inode, parts_.super.hash_seed);
    listed.clear();
    if (cookie == 0) {
      listed.push_back({".", directory, S_IFDIR, 1});
    }
    if (cookie < kFirstKeyCookie) {
      listed.push_back({"..", parent_of(directory, inode), S_IFDIR, kFirstKeyCookie});
    }
    uint64_t key = std::max(cookie, kFirstKeyCookie) - kFirstKeyCookie;
    if (directory == kSnapshotsInode) {
      list_snapshots(tx, key, most, listed);
    }
    while (listed.size() < most) {
      const auto entries = reader.read_on(key);
      if (!entries) {
        break;
      }
      for (const BucketEntry& entry : *entries) {
        listed.push_back({std::string(entry.name), beside(directory, entry.inode), entry.type,
                          entry.key + 1 + kFirstKeyCookie});
      }
    }
    return table.stat(directory);
  });
  listed.resize(std::min(listed.size(), most));
  if (cookie == 0) {
    inodes_.note_access(stat);
  }
  if (listed.empty()) {
    stat_ahead_.finish(directory);
  }
  return listed;
}

void Namespace::stat_ahead(InodeNumber directory, uint64_t cookie) {
  stat_ahead_.advance(directory, std::max(cookie, kFirstKeyCookie) - kFirstKeyCookie);
}

Stat Namespace::create_entry(const EntryName& entry, const NewInode& inode) {
  Stat stat;
  mutator_.apply(
      Mutator::Admission::kOrdinary,
      [&](const Transaction& tx) {
        return CreateRecord{require_changeable(tx, entry), choose_free_inode(tx), inode};
      },
      [&](Irreversible& tx, const Operation& operation) {
        stat = InodeReader(tx).stat(std::get<CreateRecord>(operation).file.inode);
        inodes_.add_reference(tx, stat.inode);
      });
  return stat;
}

Stat Namespace::create(InodeNumber directory, std::string_view name, const NewInode& inode) {
  check_name(name);
  return create_entry({directory, std::string(name)}, inode);
}

Stat Namespace::create_unnamed(InodeNumber directory, const NewInode& inode) {
  return create_entry({directory, ""}, inode);
}

Stat Namespace::link(InodeNumber inode, InodeNumber directory, std::string_view name) {
  Stat stat;
  mutator_.apply(
      Mutator::Admission::kOrdinary,
      [&](const Transaction& tx) {
        if (snapshot_of(inode) != snapshot_of(directory)) {
          fail(EXDEV);
        }
        return LinkRecord{require_changeable(tx, {directory, std::string(name)}),
                          InodeReader(tx).id_of(inode)};
      },
      [&](Irreversible& tx, const Operation&) {
        stat = InodeReader(tx).stat(inode);
        inodes_.add_reference(tx, inode);
      });
  return stat;
}

void Namespace::apply_and_free(Mutator::Admission admission,
                               const std::function<Operation(const Transaction&)>& draw_up) {
  if (const std::optional<InodeNumber> orphan = mutator_.apply(admission, draw_up)) {
    inodes_.free_if_unused(*orphan);
  }
}

void Namespace::remove(const UnlinkRecord& unlink) {
  apply_and_free(Mutator::Admission::kFreeing, [&](const Transaction& tx) {
    require_changeable(tx, unlink.entry);
    return unlink;
  });
}

void Namespace::unlink(InodeNumber directory, std::string_view name) {
  remove({{directory, std::string(name)}, false});
}

void Namespace::remove_directory(InodeNumber directory, std::string_view name) {
  remove({{directory, std::string(name)}, true});
}

void Namespace::rename(InodeNumber from_directory, std::string_view from, InodeNumber to_directory,
                       std::string_view to, RenameMode mode, std::optional<Whiteout> whiteout) {
  // Programs replace a file by renaming over it, often without fsync. A crash must not leave the
  // name with neither the old contents nor the new.
  if (mode != RenameMode::kNoReplace && mutator_.is_writable()) {
    const auto [moved, replaced] = parts_.store.transact([&](const Transaction& tx) {
      return std::pair(find(tx, from_directory, from), find(tx, to_directory, to));
    });
    if (moved && replaced) {
      syncer_.record_data(*moved);
      if (mode == RenameMode::kExchange) {
        syncer_.record_data(*replaced);
      }
    }
  }
  const RenameRecord record{
      {from_directory, std::string(from)}, {to_directory, std::string(to)}, mode};
  apply_and_free(Mutator::Admission::kRenaming, [&](const Transaction& tx) -> Operation {
    require_changeable(tx, record.from);
    require_changeable(tx, record.to);
    if (whiteout) {
      return WhiteoutRecord{record, choose_free_inode(tx), *whiteout};
    }
    return record;
  });
}

std::optional<std::string> Namespace::name_in(InodeNumber directory, InodeNumber inode) {
  if (inode == kSnapshotsInode) {
    return std::string(kSnapshotsName);
  }
  std::optional<std::string> name;
  uint64_t key = 0;
  const auto search_bucket = [&](const Transaction& tx) {
    if (const Snapshot* snapshot = tx.snapshots().numbered(snapshot_of(inode));
        snapshot != nullptr && directory == kSnapshotsInode) {
      name = snapshot->record.name_text();
    }
    const DirectoryReader reader(tx, InodeReader(tx).get(directory), parts_.super.hash_seed);
    const auto entries = reader.read_on(key);
    for (const BucketEntry& entry : entries.value_or(std::vector<BucketEntry>())) {
      if (beside(directory, entry.inode) == inode) {
        name = entry.name;
      }
    }
    return entries && !name;
  };
  while (parts_.store.transact(search_bucket)) {
  }
  return name;
}

std::string Namespace::path_of(InodeNumber inode) {
  static constexpr size_t kMaxPath = 64 * kKiB;  // also ends a cycle that damage made
  std::string path;
  while (inode != kRootInode) {
    std::optional<std::string> name;
    InodeNumber parent;
    try {
      parent = parts_.store.transact(
          [&](const Transaction& tx) { return parent_of(inode, InodeReader(tx).get(inode)); });
      name = name_in(parent, inode);
    } catch (const Error&) {
      name.reset();
    }
    if (!name || path.size() > kMaxPath) {
      return fmt::format("inode {}{}", inode.value, path);
    }
    path.insert(0, "/" + *name);
    inode = parent;
  }
  return path.empty() ? "/" : path;
}

}  // namespace tracklfs::lfs
