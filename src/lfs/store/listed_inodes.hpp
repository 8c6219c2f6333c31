#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "lfs/format/inode.hpp"

namespace tracklfs::lfs {

// Copies of a listing's inodes, without the blocks around them. Each is kept as its difference from
// the one before, which for the files of one directory is a few dozen bytes.
//
// A copy counts only while the inode table has the same pointer to its block, the *holder*, so
// nothing has to report a change.
class ListedInodes {
 public:
  // Empties it, and counts as taking `bytes` until more than that is added.
  void reset(uint64_t bytes = 0);
  // In rising order. `holder` is a stored pointer.
  void add(InodeNumber number, const Pointer& holder, const Inode& inode);
  std::optional<Inode> find(InodeNumber number, const Pointer& holder);

  // It empties itself once so many blocks have been read that it has plainly been abandoned.
  void note_reads(uint64_t blocks);

  bool empty() const { return count_ == 0; }
  uint64_t count() const { return count_; }
  uint64_t used_bytes() const { return bytes_.size() + groups_.size() * sizeof(Group); }
  uint64_t charged_blocks() const { return std::max(used_bytes(), reserved_bytes_) / kBlockBytes; }

 private:
  struct Record {
    le64 number;
    Pointer holder;
    Inode inode;
  };
  // Its first record is the difference from zeros.
  struct Group {
    InodeNumber first;
    size_t offset = 0;
  };

  void append_difference(Bytes from, Bytes to);
  size_t apply_difference(size_t offset, MutableBytes record) const;

  std::deque<uint8_t> bytes_;
  std::vector<Group> groups_;
  Record last_{};
  uint64_t count_ = 0;
  uint64_t reserved_bytes_ = 0;
  uint64_t reads_since_use_ = 0;
};

}  // namespace tracklfs::lfs
