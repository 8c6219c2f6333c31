#include "lfs/ops/namespace.hpp"

#include "lfs/tables/directory.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/tables/operations.hpp"

namespace tracklfs::lfs {
namespace {

// Cookie 1 follows ".", and 2 follows "..". Any other resumes at the key that is 2 less.
constexpr uint64_t kFirstKeyCookie = 2;

}  // namespace

std::optional<InodeNumber> Namespace::find(const Transaction& tx, InodeNumber directory,
                                           std::string_view name) {
  const Inode& inode = InodeReader(tx).get(directory);
  const DirectoryReader reader(tx, inode, parts_.super.hash_seed);
  if (name == "..") {
    return inode.links > 0 ? std::optional(InodeNumber{inode.parent}) : std::nullopt;
  }
  check_name(name);
  const std::optional<BucketEntry> entry = reader.find(name);
  return entry ? std::optional(entry->inode) : std::nullopt;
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
      listed.push_back({"..", {inode.parent}, S_IFDIR, kFirstKeyCookie});
    }
    for (uint64_t key = std::max(cookie, kFirstKeyCookie) - kFirstKeyCookie;
         listed.size() < most;) {
      const auto entries = reader.read_on(key);
      if (!entries) {
        break;
      }
      for (const BucketEntry& entry : *entries) {
        listed.push_back(
            {std::string(entry.name), entry.inode, entry.type, entry.key + 1 + kFirstKeyCookie});
      }
    }
    return table.stat(directory);
  });
  listed.resize(std::min(listed.size(), most));
  if (cookie == 0) {
    inodes_.note_access(stat);
  }
  return listed;
}

Stat Namespace::create_entry(const EntryName& entry, const NewInode& inode) {
  Stat stat;
  mutator_.apply(
      Mutator::Admission::kOrdinary,
      [&](const Transaction& tx) { return CreateRecord{entry, choose_free_inode(tx), inode}; },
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
        return LinkRecord{{directory, std::string(name)}, InodeReader(tx).id_of(inode)};
      },
      [&](Irreversible& tx, const Operation&) {
        stat = InodeReader(tx).stat(inode);
        inodes_.add_reference(tx, inode);
      });
  return stat;
}

void Namespace::remove(Mutator::Admission admission, const Operation& operation) {
  if (const std::optional<InodeNumber> orphan =
          mutator_.apply(admission, [&](const Transaction&) { return operation; })) {
    inodes_.free_if_unused(*orphan);
  }
}

void Namespace::unlink(InodeNumber directory, std::string_view name) {
  remove(Mutator::Admission::kFreeing, UnlinkRecord{{directory, std::string(name)}, false});
}

void Namespace::remove_directory(InodeNumber directory, std::string_view name) {
  remove(Mutator::Admission::kFreeing, UnlinkRecord{{directory, std::string(name)}, true});
}

void Namespace::rename(InodeNumber from_directory, std::string_view from, InodeNumber to_directory,
                       std::string_view to, RenameMode mode) {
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
  remove(Mutator::Admission::kRenaming,
         RenameRecord{{from_directory, std::string(from)}, {to_directory, std::string(to)}, mode});
}

std::optional<std::string> Namespace::name_in(InodeNumber directory, InodeNumber inode) {
  std::optional<std::string> name;
  uint64_t key = 0;
  const auto search_bucket = [&](const Transaction& tx) {
    const DirectoryReader reader(tx, InodeReader(tx).get(directory), parts_.super.hash_seed);
    const auto entries = reader.read_on(key);
    for (const BucketEntry& entry : entries.value_or(std::vector<BucketEntry>())) {
      if (entry.inode == inode) {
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
      parent = {parts_.store.transact(
          [&](const Transaction& tx) { return InodeReader(tx).get(inode).parent; })};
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
