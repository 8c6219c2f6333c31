// A directory is a sparse file of hash buckets. A bucket of depth d holds the entries whose keys
// share their first d bits, and lies at the block whose number is those bits reversed.
#pragma once

#include <string_view>
#include <vector>

#include "lfs/format/pointer.hpp"

namespace tracklfs::lfs {

// A key is 54 bits of the name's hash, then 8 that tell names with the same hash apart.
inline constexpr unsigned kKeyBits = 62;
inline constexpr uint64_t kKeyOrdinals = 256;
inline constexpr unsigned kMaxBucketDepth = 40;

uint64_t first_key_of(std::string_view name, uint64_t hash_seed);
BlockIndex bucket_index(uint64_t key, unsigned depth);
// How many keys a bucket of `depth` covers.
constexpr uint64_t keys_in_bucket(unsigned depth) {
  return uint64_t{1} << (kKeyBits - depth);
}

struct BucketEntry {
  uint64_t key = 0;
  InodeNumber inode;
  uint32_t type = 0;  // the S_IFMT bits
  std::string_view name;
  size_t offset = 0;  // in the block that it was read from

  size_t stored_bytes() const;
};

// Reads a bucket, whose entries are in key order. Throws EIO where it is malformed.
class Bucket {
 public:
  explicit Bucket(const Block& block);

  unsigned depth() const { return depth_; }
  size_t used_bytes() const;
  bool has_room_for(const BucketEntry& entry) const;

  std::vector<BucketEntry> entries() const;
  // The entries with keys in [first, end).
  std::vector<BucketEntry> entries(uint64_t first, uint64_t end) const;

 private:
  friend void insert_entry(Block& block, const BucketEntry& entry);

  // The offset of the first entry whose key is at least `key`.
  size_t seek(uint64_t key) const;
  BucketEntry entry_at(size_t offset) const;

  Bytes used_;
  unsigned depth_;
};

// `entries` must not point into `block`.
void write_bucket(Block& block, unsigned depth, std::span<const BucketEntry> entries);
void insert_entry(Block& block, const BucketEntry& entry);
void erase_entry(Block& block, const BucketEntry& entry);

}  // namespace tracklfs::lfs
