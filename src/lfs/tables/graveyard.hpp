#pragma once

#include "lfs/format/usage.hpp"
#include "lfs/store/tree.hpp"

namespace lfs {

// A durable stack of subtrees that were cut from their files, and are freed bit by bit. A view,
// for one transaction.
class Graveyard {
 public:
  explicit Graveyard(Store& store) : store_(store) {}

  // Deferred entries do not count.
  bool empty() const {
    return store_.totals().graveyard_entries <= store_.deferred_graveyard_entries();
  }
  GraveyardEntry at(uint64_t position) const;

  // Erases the blocks in [first, end) of `tree`, without reading the nodes wholly within.
  void erase(TreeWriter tree, BlockIndex first = {}, BlockIndex end = {UINT64_MAX});
  // Frees one index node and the blocks directly under it. A node that cannot be read is deferred:
  // it stays until retry_deferred() or the next mount.
  void reclaim_one();
  void retry_deferred() { store_.change(store_.deferred_graveyard_entries()) = 0; }

 private:
  void push(const Pointer& node, unsigned level);
  void pop();
  void defer(uint64_t position);
  GraveyardEntry& edit(uint64_t position);

  Store& store_;
};

}  // namespace lfs
