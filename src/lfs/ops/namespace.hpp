#pragma once

#include "lfs/ops/inodes.hpp"
#include "lfs/ops/stat_ahead.hpp"

namespace tracklfs::lfs {

// Directories and the names in them. Safe from any thread. Each Stat returned adds one reference to
// its inode, which Inodes::forget gives back.
class Namespace {
 public:
  Namespace(Parts& parts, Mutator& mutator, Syncer& syncer, Inodes& inodes)
      : parts_(parts), mutator_(mutator), syncer_(syncer), inodes_(inodes) {}

  // Knows "..", and "." of any inode.
  std::optional<Stat> lookup(InodeNumber directory, std::string_view name);
  // Up to `most` entries after `cookie`; 0 starts with "." and "..". Empty at the end.
  std::vector<DirectoryEntry> list(InodeNumber directory, uint64_t cookie, size_t most);
  // A hint that the entries after `cookie` will be listed, and their attributes asked for.
  void stat_ahead(InodeNumber directory, uint64_t cookie);

  Stat create(InodeNumber directory, std::string_view name, const NewInode& inode);
  Stat create_unnamed(InodeNumber directory, const NewInode& inode);
  Stat link(InodeNumber inode, InodeNumber directory, std::string_view name);
  void unlink(InodeNumber directory, std::string_view name);
  void remove_directory(InodeNumber directory, std::string_view name);
  void rename(InodeNumber from_directory, std::string_view from, InodeNumber to_directory,
              std::string_view to, RenameMode mode = RenameMode::kReplace,
              std::optional<Whiteout> whiteout = {});

  // A path from the root, for messages; "inode N" stands for what cannot be found. It searches
  // directories, so it is slow.
  std::string path_of(InodeNumber inode);

 private:
  Stat create_entry(const EntryName& entry, const NewInode& inode);
  void remove(const UnlinkRecord& unlink);
  void apply_and_free(Mutator::Admission admission,
                      const std::function<Operation(const Transaction&)>& draw_up);
  std::optional<InodeNumber> find(const Transaction& tx, InodeNumber directory,
                                  std::string_view name);
  std::optional<std::string> name_in(InodeNumber directory, InodeNumber inode);

  Parts& parts_;
  Mutator& mutator_;
  Syncer& syncer_;
  Inodes& inodes_;
  StatAhead stat_ahead_{parts_};
};

}  // namespace tracklfs::lfs
