// The entries of one directory.
#pragma once

#include "lfs/format/bucket.hpp"
#include "lfs/format/inode.hpp"
#include "lfs/store/tree.hpp"

namespace tracklfs::lfs {

class DirectoryReader {
 public:
  // Throws ENOTDIR unless `inode` is a directory.
  DirectoryReader(const Transaction& tx, const Inode& inode, uint64_t hash_seed);

  std::optional<BucketEntry> find(std::string_view name) const;
  // The entries from `key` to the end of its bucket. Moves `key` on to the next bucket, and
  // returns none once there is no more.
  std::optional<std::vector<BucketEntry>> read_on(uint64_t& key) const;

 protected:
  // The block of the bucket that holds `key`. None in an empty directory.
  std::optional<BlockIndex> locate(uint64_t key) const;
  Bucket bucket(BlockIndex index) const;

  const Transaction& tx_;
  const Inode& inode_;
  const uint64_t hash_seed_;
};

class DirectoryWriter : public DirectoryReader {
 public:
  DirectoryWriter(Transaction& tx, Inode& inode, uint64_t hash_seed)
      : DirectoryReader(tx, inode, hash_seed), writing_(tx), edited_(inode) {}

  // Throws EEXIST if the name is taken.
  void insert(std::string_view name, InodeNumber inode, uint32_t mode);
  // These throw ENOENT if it is not there. Retargeting keeps an entry's place in a listing.
  void erase(std::string_view name);
  void retarget(std::string_view name, InodeNumber inode, uint32_t mode);

 private:
  BucketEntry require(std::string_view name) const;
  Block& edit(BlockIndex index);
  void split(BlockIndex index);
  bool merge(BlockIndex index);

  Transaction& writing_;
  Inode& edited_;
};

}  // namespace tracklfs::lfs
