// What the file system's callers pass in and get back.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <string_view>
#include "base/clock.hpp"
#include "base/units.hpp"
#include "lfs/format/compression.hpp"

namespace tracklfs::lfs {

inline constexpr InodeNumber kRootInode{1};

// An inode of a snapshot has the snapshot's number above its own 48 bits.
inline constexpr unsigned kInodeBits = 48;

constexpr uint16_t snapshot_of(InodeNumber number) {
  return static_cast<uint16_t>(number.value >> kInodeBits);
}

constexpr InodeNumber in_snapshot(uint16_t snapshot, InodeNumber number) {
  return {uint64_t{snapshot} << kInodeBits | number.value % (uint64_t{1} << kInodeBits)};
}

// The directory of snapshots. The root leads to it, but does not list it.
inline constexpr std::string_view kSnapshotsName = ".snapshots";
inline constexpr InodeNumber kSnapshotsInode = in_snapshot(UINT16_MAX, kRootInode);

inline constexpr size_t kMaxNameBytes = 255;
inline constexpr size_t kMaxSymlinkBytes = 4095;
inline constexpr size_t kMaxXattrValueBytes = 64 * kKiB;
inline constexpr size_t kMaxXattrTotalBytes = 128 * kKiB;  // of one inode, names included
inline constexpr uint64_t kMaxFileBytes = INT64_MAX;
inline constexpr uint32_t kMaxLinks = INT32_MAX;

// What chattr sets. The values are part of the format.
inline constexpr uint8_t kImmutable = 1;
inline constexpr uint8_t kAppendOnly = 2;
inline constexpr uint8_t kNoDump = 4;
inline constexpr uint8_t kNoAccessTime = 8;
inline constexpr uint8_t kProtectingFlags = kImmutable | kAppendOnly;
inline constexpr uint8_t kInheritedFlags = kNoDump | kNoAccessTime;
inline constexpr uint8_t kKnownFlags = kProtectingFlags | kInheritedFlags;

struct Stat {
  InodeNumber inode;
  uint32_t incarnation = 0;
  uint32_t mode = 0;
  uint32_t links = 0;
  uint32_t uid = 0;
  uint32_t gid = 0;
  uint32_t device = 0;  // of a special file, in the kernel's 32-bit encoding
  uint64_t size = 0;
  uint64_t blocks = 0;   // of 4 KiB, with index nodes and reservations, as if none were compressed
  uint64_t sectors = 0;  // what those really take. Data counts in full until it is written back.
  Timestamp atime;
  Timestamp mtime;
  Timestamp ctime;
  std::optional<Timestamp> btime;  // when it was created, if the volume noted that
  uint8_t flags = 0;
  bool has_xattrs = false;
  bool may_shrink = false;  // it may have data that is yet to be written back
  Compression compression;  // its own setting
};

inline constexpr std::string_view kCapabilityName = "security.capability";

struct Xattr {
  std::string name;
  std::string value;

  bool operator==(const Xattr&) const = default;
};

struct NewInode {
  uint32_t mode = 0;  // type and permissions, final: the caller has applied umask and ACLs
  uint32_t uid = 0;
  uint32_t gid = 0;
  uint32_t device = 0;
  std::string symlink_target;
  std::vector<Xattr> xattrs;
};

struct XattrEdit {
  enum class Expect : uint8_t { kAnything, kAbsent, kPresent };  // else EEXIST or ENODATA

  std::string name;
  std::optional<std::string> value;  // none removes it
  Expect expect = Expect::kAnything;
};

// Applied all together or not at all. The change time always moves on, and a new size moves the
// modification time unless one is given.
struct InodeChange {
  std::optional<uint32_t> permissions;  // the low twelve bits of the mode
  std::optional<uint32_t> uid;
  std::optional<uint32_t> gid;
  std::optional<uint64_t> size;
  std::optional<Timestamp> atime;
  std::optional<Timestamp> mtime;
  std::vector<XattrEdit> xattrs;

  bool sets_xattr() const {
    return std::ranges::any_of(xattrs,
                               [](const XattrEdit& edit) { return edit.value.has_value(); });
  }
  // It does no more than appending would, so an append-only file allows it. Not journalled.
  bool like_a_write = false;
};

enum class RenameMode : uint8_t { kReplace, kNoReplace, kExchange };

// The owners of a whiteout: the character device 0:0, with which overlayfs hides a name.
struct Whiteout {
  uint32_t uid = 0;
  uint32_t gid = 0;
};

struct DirectoryEntry {
  std::string name;
  InodeNumber inode;
  uint32_t type = 0;    // the S_IFMT bits of the mode
  uint64_t cookie = 0;  // resumes after this entry, whatever has been added or removed since
};

struct CacheUsage {
  uint64_t used_bytes = 0;  // by blocks, dirty or clean
  uint64_t idle_limit_bytes = 0;
  uint64_t idle_used_bytes = 0;
};

struct SpaceUsage {
  uint64_t total_blocks = 0;
  uint64_t available_blocks = 0;  // a file of this size can be written
  uint64_t used_inodes = 0;
  uint64_t available_inodes = 0;
  uint64_t reserved_blocks = 0;  // the part of what is available that only root may take
  uint64_t snapshot_blocks = 0;  // the part of what is used that only snapshots need
  uint64_t saved_blocks = 0;     // how much more the live files would use without compression
};

}  // namespace tracklfs::lfs
