#pragma once

#include "lfs/format/inode.hpp"
#include "lfs/format/records.hpp"
#include "lfs/tables/bitmap.hpp"

namespace lfs {

// The inodes, which of them are in use, and which have no name. A view, for one transaction.
class InodeTable {
 public:
  explicit InodeTable(Store& store) : store_(store) {}

  // Null if it is free. After an edit, get it again: the earlier reference is to the old copy.
  const Inode* find(InodeNumber number) const;
  // These throw ESTALE if it is free, or of another generation.
  const Inode& get(InodeNumber number) const;
  const Inode& get(FileId file) const;
  Inode& edit(InodeNumber number);
  Inode& edit(FileId file);
  FileId id_of(InodeNumber number) const { return {number, get(number).generation}; }

  Stat stat(InodeNumber number) const;

  FileId choose_free() const;
  // Returns it zeroed, but for its generation.
  Inode& allocate(FileId file);
  // Its trees must be empty.
  void free(InodeNumber number);

  void set_orphan(InodeNumber number, bool orphan);
  std::optional<InodeNumber> next_orphan(InodeNumber from) const;

 private:
  Inode& edit_slot(InodeNumber number);

  Store& store_;
};

}  // namespace lfs
