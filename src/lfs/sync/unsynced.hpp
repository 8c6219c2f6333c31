#pragma once

#include <map>
#include <vector>

#include "base/units.hpp"

namespace tracklfs::lfs {

struct BlockRange {
  BlockIndex first;
  BlockIndex end;
};

// The written blocks that neither the journal nor a finished checkpoint holds yet. Writes are
// numbered, so that making the earlier ones durable does not lose track of later ones.
class Unsynced {
 public:
  void note_write(InodeNumber inode, BlockRange range);
  // A journal record has changed the file, so data records drawn up earlier may not follow it.
  void note_record(InodeNumber inode);
  // Changes with every note_record().
  uint64_t revision(InodeNumber inode) const;

  uint64_t last_write() const { return last_write_; }
  // Whether the file has unsynced writes numbered `write` or lower.
  bool has_writes_through(InodeNumber inode, uint64_t write) const;
  std::vector<InodeNumber> files() const;
  // In order and apart.
  std::vector<BlockRange> ranges(InodeNumber inode) const;
  // An upper bound.
  uint64_t blocks(InodeNumber inode) const;
  uint64_t memory_bytes() const;

  void forget_through(InodeNumber inode, uint64_t write);
  void forget_all_through(uint64_t write);

 private:
  struct Write {
    BlockRange range;
    uint64_t number;
  };
  struct File {
    std::vector<Write> writes;  // by number
    uint64_t blocks = 0;
    uint64_t revision = 0;
  };

  const File& file(InodeNumber inode) const;

  std::map<InodeNumber, File> files_;
  uint64_t writes_ = 0;
  uint64_t last_write_ = 0;
  uint64_t last_revision_ = 0;
};

}  // namespace tracklfs::lfs
