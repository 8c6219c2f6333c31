// A sparse array of blocks, held by a radix tree.
#pragma once

#include <functional>
#include <optional>

#include "lfs/store/transaction.hpp"

namespace tracklfs::lfs {

// For one of `entries`, or for all. A cluster's charge goes with the first of its blocks.
BlockCounts counts_of(Entries entries, size_t slot);
BlockCounts counts_of(Entries entries);

// Refers to a tree's root, of either width.
template <typename Byte>
struct BasicRoot {
  using Level = typename BasicEntries<Byte>::template Element<le8>;

  BasicRoot(Level& its_level, std::span<Byte> its_bytes, Content its_content)
      : level(its_level), bytes(its_bytes), content(its_content) {}
  template <typename Stored>
    requires requires(Stored& root) { root.is_inline(); }
  BasicRoot(Stored& root, Content its_content = Content::kMetadata)
      : BasicRoot(root.level, root.bytes, its_content) {}

  // Empty for a root that is inline or malformed.
  BasicEntries<Byte> entries() const {
    return level <= kMaxLevel ? BasicEntries<Byte>{bytes, level} : BasicEntries<Byte>{};
  }
  Content content_at(unsigned its_level) const {
    return its_level == 0 ? content : Content::kMetadata;
  }

  Level& level;
  std::span<Byte> bytes;
  Content content;  // of level 0
};
using Root = BasicRoot<const std::byte>;
using MutableRoot = BasicRoot<std::byte>;

// An inline root counts as an empty tree.
class TreeReader {
 public:
  TreeReader(const Transaction& tx, Root root);
  TreeReader(const Transaction& tx, Entries root) : tx_(tx), root_(root) {}

  // The pointer to the node of `level` above block `index`.
  Pointer find(BlockIndex index, unsigned level = 0) const;
  // The blocks, in the cluster's span around block `index`, that have this very pointer.
  Members members(BlockIndex index, const Pointer& pointer) const;
  // The first of the blocks in that span whose cluster lies at `extent`.
  std::optional<BlockIndex> find_cluster(BlockIndex index, Extent extent) const;
  // The block of metadata, or null for a hole.
  const Block* read(BlockIndex index) const;

  // The first block at or after `from` that is no hole, and the first that is one.
  std::optional<BlockIndex> next_present(BlockIndex from) const;
  BlockIndex next_hole(BlockIndex from) const;

  BlockCounts counts() const { return counts_of(root_); }

 private:
  std::span<const Pointer> span_around(BlockIndex index) const;
  std::optional<uint64_t> search(Entries entries, uint64_t from, bool present) const;
  const Block& read_towards(BlockIndex index, const Pointer& pointer) const;

  const Transaction& tx_;
  Entries root_;
  const le8* root_level_ = nullptr;  // null if this is only a part of a tree
};

// Keeps the counts in the branches and in the volume's totals right, and leaves no empty node.
class TreeWriter {
 public:
  // Takes over a stored index node and everything under it.
  using Detach = std::function<void(const Branch& node, unsigned level)>;

  // `root` is not inline, and lies in a dirty block or in the transaction's state.
  TreeWriter(Transaction& tx, MutableRoot root)
      : tx_(tx),
        level_(root.level),
        entries_(root.bytes),
        content_(root.content),
        versioned_(!tx.state().is_unversioned_root(root.level)) {}

  Content leaves() const { return content_; }

  // A dirty block of metadata; zeros where there was a hole. Tell the transaction before changing
  // it.
  Block& edit(BlockIndex index);
  // Releases whatever was there. `pointer` is no hole.
  void set(BlockIndex index, const Pointer& pointer);
  void put(BlockIndex index, std::shared_ptr<Block> block,
           std::shared_ptr<const Cluster> cluster = {});
  // For a caller that has itself put packed pointers in place of dirty ones, around `index`.
  void count_saving(BlockIndex index, int64_t saved_bytes);
  // Reserves the holes in [first, end).
  void reserve(BlockIndex first, BlockIndex end);
  // Makes the existing node of `level` above block `index` dirty.
  DirtyBlock& touch(BlockIndex index, unsigned level);

  void erase(BlockIndex index);
  void erase(BlockIndex first, BlockIndex end, const Detach& detach);

 private:
  // The branches from the root down to a pointer, all of them dirty.
  struct Path {
    std::array<Branch*, kMaxLevel> branches{};
    size_t depth = 0;
    MutableEntries entries;
    size_t slot = 0;
    Pointer* pointer = nullptr;  // in that slot
  };

  MutableEntries root() const;
  BlockTraits traits_at(unsigned level) const;
  TreeReader reader() const { return {tx_, {level_, entries_, content_}}; }
  void grow_to_reach(BlockIndex index);
  Path descend(BlockIndex index, unsigned level);
  void count_in(const Path& path, BlockCounts added);
  void count_in_totals(BlockCounts added);
  BlockCounts drop(MutableEntries leaves, size_t slot);
  void replace(const Path& path, const Pointer& pointer);
  BlockCounts erase_from(MutableEntries entries, uint64_t first, uint64_t end,
                         const Detach& detach);
  void discard(const Branch& branch, unsigned level, const Detach& detach);

  Transaction& tx_;
  le8& level_;
  MutableBytes entries_;
  Content content_;
  bool versioned_;
};

}  // namespace tracklfs::lfs
