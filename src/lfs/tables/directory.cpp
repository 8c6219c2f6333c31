#include "lfs/tables/directory.hpp"

#include <algorithm>

#include "lfs/tables/deferred_frees.hpp"

namespace tracklfs::lfs {

DirectoryReader::DirectoryReader(const Transaction& tx, const Inode& inode, uint64_t hash_seed)
    : tx_(tx), inode_(inode), hash_seed_(hash_seed) {
  if (!inode.is_directory()) {
    fail(ENOTDIR);
  }
}

// A bucket's block exists only once it has been split off, so the deepest that exists is the one.
std::optional<BlockIndex> DirectoryReader::locate(uint64_t key) const {
  const TreeReader tree(tx_, inode_.contents);
  const unsigned deepest = std::min<unsigned>(inode_.directory_depth, kMaxBucketDepth);
  for (unsigned depth = deepest + 1; depth-- > 0;) {
    if (const BlockIndex index = bucket_index(key, depth); !tree.find(index).is_hole()) {
      return index;
    }
  }
  return std::nullopt;
}

Bucket DirectoryReader::bucket(BlockIndex index) const {
  const Block* block = TreeReader(tx_, inode_.contents).read(index);
  if (block == nullptr) {
    fail(EIO, "a directory block is missing");
  }
  return Bucket(*block);
}

std::optional<BucketEntry> DirectoryReader::find(std::string_view name) const {
  const uint64_t key = first_key_of(name, hash_seed_);
  if (const std::optional<BlockIndex> index = locate(key)) {
    for (const BucketEntry& entry : bucket(*index).entries(key, key + kKeyOrdinals)) {
      if (entry.name == name) {
        return entry;
      }
    }
  }
  return std::nullopt;
}

std::optional<std::vector<BucketEntry>> DirectoryReader::read_on(uint64_t& key) const {
  const std::optional<BlockIndex> index = key < keys_in_bucket(0) ? locate(key) : std::nullopt;
  if (!index) {
    return std::nullopt;
  }
  const Bucket found = bucket(*index);
  if (bucket_index(key, found.depth()) != *index) {
    fail(EIO, "a directory block is missing");
  }
  const uint64_t end = round_up(key + 1, keys_in_bucket(found.depth()));
  return found.entries(std::exchange(key, end), end);
}

Block& DirectoryWriter::edit(BlockIndex index) {
  return writing_.change(TreeWriter(writing_, edited_.contents).edit(index));
}

BucketEntry DirectoryWriter::require(std::string_view name) const {
  std::optional<BucketEntry> entry = find(name);
  if (!entry) {
    fail(ENOENT);
  }
  entry->name = name;  // the block is about to change
  return *entry;
}

void DirectoryWriter::insert(std::string_view name, InodeNumber inode, uint32_t mode) {
  BucketEntry entry{first_key_of(name, hash_seed_), inode, mode & S_IFMT, name};
  if (!locate(entry.key)) {
    edit({0});
  }
  BlockIndex index = *locate(entry.key);
  for (const BucketEntry& twin : bucket(index).entries(entry.key, entry.key + kKeyOrdinals)) {
    if (twin.name == name) {
      fail(EEXIST);
    }
    entry.key += twin.key == entry.key ? 1 : 0;
  }
  for (; !bucket(index).has_room_for(entry); index = *locate(entry.key)) {
    split(index);
  }
  insert_entry(edit(index), entry);
  ++edited_.size;
}

void DirectoryWriter::split(BlockIndex index) {
  Block& lower = edit(index);
  const Block before = lower;
  const Bucket old(before);
  const unsigned depth = old.depth() + 1;
  if (depth > kMaxBucketDepth) {
    fail(ENOSPC, "the directory has too many names with like hashes");
  }
  const std::vector<BucketEntry> entries = old.entries();
  const auto middle = std::ranges::partition_point(
      entries, [&](const BucketEntry& entry) { return (entry.key & keys_in_bucket(depth)) == 0; });
  write_bucket(lower, depth, {entries.begin(), middle});
  write_bucket(edit(index + (uint64_t{1} << old.depth())), depth, {middle, entries.end()});
  edited_.directory_depth = std::max<uint8_t>(edited_.directory_depth, static_cast<uint8_t>(depth));
}

// Joins a bucket to the one that it was split from or into, if both are nearly empty.
bool DirectoryWriter::merge(BlockIndex index) {
  const Bucket own = bucket(index);
  if (own.depth() == 0 || own.used_bytes() > kBlockBytes / 4) {
    return false;
  }
  const BlockIndex other{index.value ^ uint64_t{1} << (own.depth() - 1)};
  std::vector<BucketEntry> entries;
  try {
    const Bucket buddy = bucket(other);
    if (buddy.depth() != own.depth() || own.used_bytes() + buddy.used_bytes() > kBlockBytes / 2) {
      return false;
    }
    entries = buddy.entries();
  } catch (const Error&) {
    return false;  // damage next door is no reason to refuse a delete
  }
  std::ranges::copy(own.entries(), std::back_inserter(entries));
  std::ranges::sort(entries, {}, &BucketEntry::key);
  Block joined;
  write_bucket(joined, own.depth() - 1, entries);
  edit(std::min(index, other)) = joined;
  TreeWriter(writing_, edited_.contents).erase(std::max(index, other));
  return true;
}

void DirectoryWriter::erase(std::string_view name) {
  const BucketEntry entry = require(name);
  erase_entry(edit(*locate(entry.key)), entry);
  if (--edited_.size == 0) {
    DeferredFrees(writing_).erase({writing_, edited_.contents});
    edited_.directory_depth = 0;
    return;
  }
  while (merge(*locate(entry.key))) {
  }
}

void DirectoryWriter::retarget(std::string_view name, InodeNumber inode, uint32_t mode) {
  BucketEntry entry = require(name);
  Block& block = edit(*locate(entry.key));
  erase_entry(block, entry);
  entry.inode = inode;
  entry.type = mode & S_IFMT;
  insert_entry(block, entry);
}

}  // namespace tracklfs::lfs
