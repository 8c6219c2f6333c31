#pragma once

#include "lfs/ops/namespace.hpp"
#include "lfs/ops/read_ahead.hpp"
#include "lfs/tables/contents.hpp"

namespace tracklfs::lfs {

// Told how the live files' contents are used, outside the volume's lock.
class AccessObserver {
 public:
  virtual ~AccessObserver() = default;
  // Of a block that was neither cached nor read ahead.
  virtual void note_read(FileId file, BlockIndex index, Sector place) = 0;
  virtual void note_scan(FileId file, BlockRange range) = 0;
  virtual void note_write(FileId file, BlockRange range) = 0;
};

// Told, outside the volume's lock, what scattering has cost the scans of the live files.
class ScatterObserver {
 public:
  virtual ~ScatterObserver() = default;
  virtual void note_scattered(const ScatteredStretch& stretch) = 0;
};

// A block of a file that is no hole.
struct MappedBlock {
  BlockIndex index;
  Pointer::Kind kind = Pointer::Kind::kHole;
  Extent extent;  // empty unless it is stored; all of its cluster, if it is in one
};

// The contents of regular files. Safe from any thread.
class Files {
 public:
  // What a write of up to a mebibyte does when there is space for only a part of it.
  enum class Shortage { kWritePart, kRefuse };

  // Whether a read counts as a use of the file, as for its access time.
  enum class Access { kNoted, kUnnoticed };

  Files(Parts& parts, Mutator& mutator, Inodes& inodes, Namespace& names)
      : parts_(parts), mutator_(mutator), inodes_(inodes), names_(names), read_ahead_(parts) {}

  // Short only at the end of the file.
  size_t read(InodeNumber number, uint64_t offset, MutableBytes out,
              Access access = Access::kNoted);
  // Short only when space runs out part of the way. If the file is setuid or setgid, or has
  // capabilities, `drop_privileges` is called first, outside the volume's lock.
  size_t write(InodeNumber number, uint64_t offset, Bytes data,
               Shortage shortage = Shortage::kWritePart,
               std::function<void()> drop_privileges = {});

  // Stores the range anew, as the file's present setting for compression says. Its times stay. A
  // crash before the next checkpoint undoes it.
  void rewrite(InodeNumber number, uint64_t offset, uint64_t length);

  // Later writes to a reserved range cannot run out of space, unless they replace compressed data.
  void reserve(InodeNumber number, uint64_t offset, uint64_t length, bool keep_size);
  void zero_range(InodeNumber number, uint64_t offset, uint64_t length, bool keep_size);
  void punch_hole(InodeNumber number, uint64_t offset, uint64_t length);

  // None at or beyond the end. Reservations count as data.
  std::optional<uint64_t> seek_data(InodeNumber number, uint64_t offset);
  std::optional<uint64_t> seek_hole(InodeNumber number, uint64_t offset);

  // Where the next `most` blocks from `from` on lie. A file that lives in its inode has none.
  std::vector<MappedBlock> map(InodeNumber number, BlockIndex from, size_t most);
  bool is_inline(InodeNumber number);

  // Call it now and then while anything is kept. What has lain unused since the last call goes,
  // unless a scan may yet come to it.
  void drop_abandoned_read_ahead() { read_ahead_.drop_abandoned(); }
  uint64_t read_ahead_bytes() const { return parts_.reader.window_bytes(); }

  void set_observer(AccessObserver* observer) { observer_ = observer; }
  void set_scatter_observer(ScatterObserver* observer) { scatter_observer_ = observer; }

 private:
  void write_whole(InodeNumber number, uint64_t offset, Bytes data, bool minds_privileges);
  bool try_to_rewrite(InodeNumber number, BlockRange range);
  bool has_space_for(InodeNumber number, BlockRange range);
  void reserve_in_steps(InodeNumber number, RangeRecord range);
  [[noreturn]] void report_damage(InodeNumber number, BlockIndex index, const FoundBlock& found);

  Parts& parts_;
  Mutator& mutator_;
  Inodes& inodes_;
  Namespace& names_;
  ReadAhead read_ahead_;
  std::atomic<AccessObserver*> observer_ = nullptr;
  std::atomic<ScatterObserver*> scatter_observer_ = nullptr;
};

}  // namespace tracklfs::lfs
