#include "lfs/format/bucket.hpp"

#include <xxhash.h>

namespace tracklfs::lfs {
namespace {

struct BucketHeader {
  le16 entry_bytes;
  le8 depth;
  std::array<std::byte, 5> spare;
};

// The name follows it.
struct EntryHeader {
  le64 key;
  le48 inode;
  le8 type;
  le8 name_bytes;
};
static_assert(sizeof(BucketHeader) == 8 && sizeof(EntryHeader) == 16);

constexpr unsigned kTypeShift = 12;

[[noreturn]] void fail_malformed_bucket() {
  fail(EIO, "a directory block is malformed");
}

void write_entry(MutableBytes out, const BucketEntry& entry) {
  edit_as<EntryHeader>(out) = {entry.key, entry.inode.value,
                               static_cast<uint8_t>(entry.type >> kTypeShift),
                               static_cast<uint8_t>(entry.name.size())};
  copy_bytes(out.subspan(sizeof(EntryHeader)), text_bytes(entry.name));
}

void set_used_bytes(Block& block, size_t used) {
  edit_as<BucketHeader>(block).entry_bytes = static_cast<uint16_t>(used - sizeof(BucketHeader));
}

}  // namespace

uint64_t first_key_of(std::string_view name, uint64_t hash_seed) {
  const uint64_t hash = XXH3_64bits_withSeed(name.data(), name.size(), hash_seed);
  return round_down(hash >> (64 - kKeyBits), kKeyOrdinals);
}

BlockIndex bucket_index(uint64_t key, unsigned depth) {
  uint64_t index = 0;
  for (unsigned bit = 0; bit < depth; ++bit) {
    index |= (key >> (kKeyBits - 1 - bit) & 1) << bit;
  }
  return {index};
}

size_t BucketEntry::stored_bytes() const {
  return sizeof(EntryHeader) + name.size();
}

Bucket::Bucket(const Block& block) : depth_(view_as<BucketHeader>(block).depth) {
  const size_t used = sizeof(BucketHeader) + view_as<BucketHeader>(block).entry_bytes;
  if (used > block.size() || depth_ > kMaxBucketDepth) {
    fail_malformed_bucket();
  }
  used_ = Bytes(block).first(used);
}

size_t Bucket::used_bytes() const {
  return used_.size();
}

bool Bucket::has_room_for(const BucketEntry& entry) const {
  return used_.size() + entry.stored_bytes() <= kBlockBytes;
}

inline BucketEntry Bucket::entry_at(size_t offset) const {
  const Bytes rest = used_.subspan(offset);
  if (rest.size() <= sizeof(EntryHeader)) {
    fail_malformed_bucket();
  }
  const auto& header = view_as<EntryHeader>(rest);
  if (header.name_bytes == 0 || sizeof(header) + header.name_bytes > rest.size()) {
    fail_malformed_bucket();
  }
  return {header.key,
          {header.inode},
          uint32_t{header.type} << kTypeShift,
          as_text(rest.subspan(sizeof(header), header.name_bytes)),
          offset};
}

size_t Bucket::seek(uint64_t key) const {
  size_t offset = sizeof(BucketHeader);
  while (offset < used_.size()) {
    const BucketEntry entry = entry_at(offset);
    if (entry.key >= key) {
      break;
    }
    offset += entry.stored_bytes();
  }
  return offset;
}

std::vector<BucketEntry> Bucket::entries() const {
  return entries(0, UINT64_MAX);
}

std::vector<BucketEntry> Bucket::entries(uint64_t first, uint64_t end) const {
  std::vector<BucketEntry> found;
  for (size_t offset = seek(first); offset < used_.size();) {
    const BucketEntry entry = entry_at(offset);
    if (entry.key >= end) {
      break;
    }
    if (!found.empty() && entry.key <= found.back().key) {
      fail_malformed_bucket();
    }
    found.push_back(entry);
    offset += entry.stored_bytes();
  }
  return found;
}

void write_bucket(Block& block, unsigned depth, std::span<const BucketEntry> entries) {
  zero_bytes(block);
  edit_as<BucketHeader>(block).depth = static_cast<uint8_t>(depth);
  size_t used = sizeof(BucketHeader);
  for (const BucketEntry& entry : entries) {
    write_entry(MutableBytes(block).subspan(used), entry);
    used += entry.stored_bytes();
  }
  set_used_bytes(block, used);
}

void insert_entry(Block& block, const BucketEntry& entry) {
  const Bucket bucket(block);
  invariant(bucket.has_room_for(entry), "the bucket has room");
  const size_t offset = bucket.seek(entry.key);
  const MutableBytes rest = MutableBytes(block).subspan(offset);
  std::memmove(rest.data() + entry.stored_bytes(), rest.data(), bucket.used_bytes() - offset);
  write_entry(rest, entry);
  set_used_bytes(block, bucket.used_bytes() + entry.stored_bytes());
}

void erase_entry(Block& block, const BucketEntry& entry) {
  const size_t length = entry.stored_bytes();
  const size_t used = Bucket(block).used_bytes() - length;
  std::byte* place = block.data() + entry.offset;
  std::memmove(place, place + length, used - entry.offset);
  zero_bytes(MutableBytes(block).subspan(used, length));
  set_used_bytes(block, used);
}

}  // namespace tracklfs::lfs
