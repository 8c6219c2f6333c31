#pragma once

#include <sys/stat.h>

#include <optional>

#include "base/clock.hpp"
#include "lfs/format/compression.hpp"
#include "lfs/format/pointer.hpp"

namespace tracklfs::lfs {

struct DiskTime {
  le64s seconds;
  le32 nanoseconds;

  static DiskTime of(Timestamp time) { return {time.seconds, time.nanoseconds}; }
  Timestamp value() const { return {seconds, nanoseconds}; }
};

// Nanoseconds since 1970, which last until 2554. Zero if it is unknown.
struct ShortTime {
  static constexpr uint64_t kPerSecond = 1'000'000'000;

  le64 nanoseconds;

  static ShortTime of(Timestamp time) {
    return {time.seconds < 0 ? 0 : time.seconds * kPerSecond + time.nanoseconds};
  }
  std::optional<Timestamp> value() const {
    if (nanoseconds == 0) {
      return std::nullopt;
    }
    return Timestamp{static_cast<int64_t>(nanoseconds / kPerSecond),
                     static_cast<uint32_t>(nanoseconds % kPerSecond)};
  }
};

struct Inode {
  le32 mode;  // zero in a free inode
  le32 links;
  le32 uid;
  le32 gid;
  le64 size;         // bytes; of a directory, its entries
  le32 incarnation;  // tells apart the files that have had one number; NFS calls it the generation
  le32 device;
  DiskTime atime;
  DiskTime mtime;
  DiskTime ctime;
  le64 parent;          // of a directory; for others a hint, for naming them in messages
  le32 xattr_bytes;     // unless their root is inline: see packed_xattrs.hpp
  le8 directory_depth;  // of its deepest bucket, ever since it was last empty
  Compression compression;
  std::array<std::byte, 2> spare;
  le8 flags;
  ShortTime btime;
  NarrowRoot xattrs;
  WideRoot contents;

  bool is_free() const { return mode == 0; }
  bool is_file() const { return (mode & S_IFMT) == S_IFREG; }
  bool is_directory() const { return (mode & S_IFMT) == S_IFDIR; }
  bool is_symlink() const { return (mode & S_IFMT) == S_IFLNK; }
  bool has_xattrs() const { return xattrs.is_inline() || xattr_bytes > 0; }
};
static_assert(sizeof(Inode) == 256);

inline constexpr uint64_t kInodesPerBlock = kBlockBytes / sizeof(Inode);

}  // namespace tracklfs::lfs
