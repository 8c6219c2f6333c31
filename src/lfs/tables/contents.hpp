// The bytes of a file or symlink. Bytes beyond the size are always zeros.
#pragma once

#include "lfs/format/inode.hpp"
#include "lfs/format/records.hpp"
#include "lfs/store/tree.hpp"

namespace tracklfs::lfs {

// A block's contents, if they are in memory and not packed, and else its pointer. A hole has
// neither.
struct FoundBlock {
  BlockRef block;
  Pointer pointer{};
  Location location;
};

// Throws unless it is a regular file.
void require_file(const Inode& inode);

FoundBlock find_block(const Transaction& tx, const Inode& inode, BlockIndex index);
// Brings it into memory. Null for zeros.
BlockRef load_block(const Transaction& tx, const Inode& inode, BlockIndex index);
// Without its trailing zeros, except that replay puts a first block in the inode if it fits there.
ImmediateWrite immediate_write_of(const Inode& inode, BlockIndex index, const Block& block);

// Set the inode's size before putting blocks.
class ContentsWriter {
 public:
  ContentsWriter(Transaction& tx, Inode& inode) : tx_(tx), inode_(inode) {}

  void put(BlockIndex index, std::shared_ptr<Block> block);
  // Puts its blocks into the span around `any`. They are stored in it if `as_it_is`, for which the
  // volume must have the feature, and otherwise as any others would be.
  void put_cluster(BlockIndex any, const Cluster& cluster, bool as_it_is);
  // Makes `bytes`, then zeros, the first block. False unless the inode itself can hold them.
  bool put_inline(Bytes bytes);
  // Changes part of one block.
  void patch(uint64_t offset, Bytes bytes);
  void set(BlockIndex index, const Pointer& pointer);
  void reserve(BlockIndex first, BlockIndex end);

  // Frees the whole blocks in [offset, end), and zeroes the parts at its edges.
  void punch(uint64_t offset, uint64_t end);
  void resize(uint64_t size);

 private:
  // Moves inline bytes out to a block first.
  TreeWriter tree();
  void zero_part(uint64_t offset, uint64_t end);

  Transaction& tx_;
  Inode& inode_;
};

}  // namespace tracklfs::lfs
