// A sparse array of blocks, held by a radix tree. Both classes are views, for one transaction.
#pragma once

#include <functional>
#include <optional>

#include "lfs/store/store.hpp"

namespace lfs {

struct BlockCounts {
  uint64_t blocks = 0;
  uint64_t index_nodes = 0;
};

// An inline root counts as an empty tree.
class TreeReader {
 public:
  template <size_t kBytes>
  TreeReader(Store& store, const TreeRoot<kBytes>& root)
      : TreeReader(store, root.level, root.bytes) {}
  TreeReader(Store& store, unsigned level, Bytes entries);

  // The pointer to the node of `level` above block `index`.
  Pointer find(BlockIndex index, unsigned level = 0) const;
  // The block of metadata, or null for a hole.
  const Block* read(BlockIndex index) const;

  // The first block at or after `from` that is no hole, and the first that is one.
  std::optional<BlockIndex> next_present(BlockIndex from) const;
  BlockIndex next_hole(BlockIndex from) const;

  BlockCounts counts() const;

 private:
  std::optional<uint64_t> search(Entries entries, uint64_t from, bool present) const;

  Store& store_;
  Entries root_;
};

// Keeps the counts in the branches and in the volume's totals right, and leaves no empty node.
class TreeWriter {
 public:
  // Takes over a stored index node and everything under it.
  using Detach = std::function<void(const Pointer& node, unsigned level)>;

  // `root` is not inline, and lies in a dirty block or in the store's state.
  template <size_t kBytes>
  TreeWriter(Store& store, TreeRoot<kBytes>& root, Content content = Content::kMetadata)
      : store_(store), level_(root.level), entries_(root.bytes), content_(content) {}

  // A dirty block of metadata; zeros where there was a hole. Tell the store before changing it.
  Block& edit(BlockIndex index);
  // Releases whatever was there. `pointer` is no hole.
  void set(BlockIndex index, const Pointer& pointer);
  void put(BlockIndex index, std::shared_ptr<Block> block);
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
    Pointer* pointer = nullptr;
  };

  MutableEntries root() const;
  void grow_to_reach(BlockIndex index);
  Path descend(BlockIndex index, unsigned level);
  void count_in(const Path& path, BlockCounts added);
  void replace(const Path& path, const Pointer& pointer);
  BlockCounts erase_from(MutableEntries entries, uint64_t first, uint64_t end,
                         const Detach& detach);
  void discard(const Pointer& pointer, unsigned level, const Detach& detach);
  le64& total_blocks();

  Store& store_;
  le8& level_;
  MutableBytes entries_;
  Content content_;
};

}  // namespace lfs
