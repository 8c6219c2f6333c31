#pragma once

#include "lfs/format/usage.hpp"
#include "lfs/store/tree.hpp"

namespace lfs {

// A durable stack of subtrees that were cut from their files, and are freed bit by bit. A view,
// for one transaction.
class Graveyard {
 public:
  explicit Graveyard(Store& store) : store_(store) {}

  bool empty() const { return store_.totals().graveyard_entries == 0; }
  GraveyardEntry at(uint64_t position) const;

  // Erases the blocks in [first, end) of `tree`, without reading the nodes wholly within.
  void erase(TreeWriter tree, BlockIndex first = {}, BlockIndex end = {UINT64_MAX});
  // Frees one index node and the blocks directly under it.
  void reclaim_one();

 private:
  void push(const Pointer& node, unsigned level);
  void pop();
  GraveyardEntry& edit(uint64_t position);

  Store& store_;
};

}  // namespace lfs
