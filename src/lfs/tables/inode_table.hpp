#pragma once

#include "lfs/format/inode.hpp"
#include "lfs/format/records.hpp"
#include "lfs/tables/bitmap.hpp"

namespace tracklfs::lfs {

inline Content content_of(const Inode& inode) {
  return inode.is_file() ? Content::kData : Content::kMetadata;
}

// The inodes, which of them are in use, and which have no name.
class InodeReader {
 public:
  InodeReader(const Transaction& tx, View view) : tx_(tx), view_(view) {}
  // As programs see them. Those of a snapshot are found by their numbers, whatever the view.
  explicit InodeReader(const Transaction& tx) : InodeReader(tx, tx.visible()) {}

  // Null if it is free. After an edit, get it again: the earlier reference is to the old copy.
  const Inode* find(InodeNumber number) const;
  // These throw ESTALE if it is free, or of another incarnation.
  const Inode& get(InodeNumber number) const;
  const Inode& get(FileId file) const;

  // As get(), but it may come from ListedInodes, and then needs no block.
  Inode copy_of(InodeNumber number) const;
  // The pointer to the block that it lies in. A hole if there is none.
  Pointer holder_of(InodeNumber number) const;

  FileId id_of(InodeNumber number) const { return {number, get(number).incarnation}; }
  Stat stat(InodeNumber number) const;

  bool is_orphan(InodeNumber number) const;
  std::optional<InodeNumber> next_orphan(InodeNumber from) const;

 private:
  const Transaction& tx_;
  View view_;
};

// The live version, which alone can change.
class InodeTable : public InodeReader {
 public:
  explicit InodeTable(Transaction& tx) : InodeReader(tx, tx.live()), tx_(tx) {}

  // These throw as get() does, and EROFS for an inode of a snapshot.
  Inode& edit(InodeNumber number);
  Inode& edit(FileId file);

  // Returns it zeroed, but for its incarnation.
  Inode& allocate(FileId file);
  // Its trees must be empty.
  void free(InodeNumber number);
  void set_orphan(InodeNumber number, bool orphan);

 private:
  Inode& edit_slot(InodeNumber number);

  Transaction& tx_;
};

FileId choose_free_inode(const Transaction& tx);

}  // namespace tracklfs::lfs
