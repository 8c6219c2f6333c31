#pragma once

#include "lfs/format/usage.hpp"
#include "lfs/store/tree.hpp"

namespace tracklfs::lfs {

// A durable stack of subtrees that were cut from their files, and are freed bit by bit.
class DeferredFrees {
 public:
  explicit DeferredFrees(Transaction& tx) : tx_(tx) {}

  // Entries that were set aside do not count.
  static bool is_empty(const Transaction& tx) {
    return tx.totals().deferred_free_entries <= tx.unreadable_frees();
  }
  DeferredFree at(uint64_t position) const;

  // Erases the blocks in [first, end) of `tree`, without reading the nodes wholly within.
  void erase(TreeWriter tree, BlockIndex first = {}, BlockIndex end = {UINT64_MAX});
  // For a rollback: gives up what `files` has gained since generation `kept_births`.
  void abandon(View files, Generation kept_births);

  // Frees one index node and the blocks directly under it. A node that cannot be read is set aside:
  // it stays until retry_unreadable() or the next mount.
  void free_one();
  void retry_unreadable() { tx_.edit_unreadable_frees() = 0; }

 private:
  void push(const DeferredFree& entry);
  // Frees the blocks among `entries`, and leaves the nodes for later, on the terms of `parent`.
  void free_entries(Entries entries, const DeferredFree& parent);
  void free_node(const Block& node, const DeferredFree& entry);
  void pop();
  void set_aside(uint64_t position);
  DeferredFree& edit(uint64_t position);

  Transaction& tx_;
};

}  // namespace tracklfs::lfs
