#pragma once

#include <unordered_map>

#include "lfs/ops/mutator.hpp"

namespace tracklfs::lfs {

// Attributes, and the references that keep an unlinked inode alive. Safe from any thread. A free
// inode number gives ESTALE.
class Inodes {
 public:
  Inodes(Parts& parts, Mutator& mutator) : parts_(parts), mutator_(mutator) {}

  Stat stat(InodeNumber number);
  Stat change(InodeNumber number, const InodeChange& change);
  void set_flags(InodeNumber number, uint8_t flags);
  // Of a file, for what is written from now on, or of a directory, whose new files inherit it.
  void set_compression(InodeNumber number, Compression compression);
  // Whether any inode of the volume has ever had one.
  bool may_have_flags();
  std::vector<Xattr> xattrs(InodeNumber number);
  bool has_packed_xattrs(InodeNumber number);
  std::string read_link(InodeNumber number);
  // Moves the access time on, if the mount's options ask for it. Never fails, nor waits for space.
  void note_access(const Stat& stat);
  // For a remount.
  void set_atime_mode(AtimeMode mode, bool of_directories);

  // Adds one reference.
  Stat hold(InodeNumber number);
  // The last reference to an unlinked inode frees it. Never fails.
  void forget(InodeNumber number, uint64_t count);
  // Whether space is still to come back from unlinked inodes.
  bool has_orphans();
  // Up to `most` of them. None while they cannot be freed.
  std::vector<InodeNumber> orphans(size_t most);
  bool is_referenced(InodeNumber number);
  // One of the live files that is, but for the root.
  std::optional<InodeNumber> any_referenced();
  // Whoever holds the references may have a copy of the contents, until the last is given back.
  // True if that is news.
  bool note_read(InodeNumber number);
  bool was_read(InodeNumber number);

  // Throws EBUSY for a live file during a receive, which may give its number to another.
  void add_reference(Irreversible& tx, InodeNumber number);
  // Frees the inode if it has neither name nor reference. Never fails.
  void free_if_unused(InodeNumber number);
  // For mounting and unmounting, when no reference counts.
  void free_all_orphans();

 private:
  Mutator::Admission admission_for(InodeNumber number, const InodeChange& change);
  struct References {
    uint64_t count = 0;
    bool was_read = false;
  };

  Parts& parts_;
  Mutator& mutator_;
  std::atomic<AtimeMode> atime_ = parts_.options.atime;
  std::atomic<bool> directory_atime_ = parts_.options.directory_atime;
  Guarded<std::unordered_map<uint64_t, References>> references_;
};

}  // namespace tracklfs::lfs
