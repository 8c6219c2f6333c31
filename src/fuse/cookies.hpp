// readdir's offsets. A 32-bit program without large file support fails on one that needs more than
// 31 bits, and the kernel shares its cached listings among all programs.
//
// The volume's cookies have 62 bits, so they are taken in groups, and an offset usually means
// "after this group". Where two entries share a group, the first one's offset is remembered. If
// that has been forgotten, as when an NFS server restarts, the group is listed again and nothing is
// skipped.
#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_map>

namespace tracklfs::fuse {

// Safe from any thread.
class Cookies {
 public:
  // `next` is the cookie of the entry that follows, or UINT64_MAX.
  uint64_t to_offset(uint64_t cookie, uint64_t next);
  uint64_t from_offset(uint64_t offset) const;

 private:
  mutable std::mutex mutex_;
  std::unordered_map<uint64_t, uint64_t> remembered_;  // by their group, or by one before it
};

}  // namespace tracklfs::fuse
