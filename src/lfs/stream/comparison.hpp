#pragma once

#include <functional>

#include "lfs/format/bucket.hpp"
#include "lfs/store/store.hpp"
#include "lfs/store/tree.hpp"

namespace tracklfs::lfs {

// The first block at or after `from` whose pointer differs. Shared subtrees are not read.
std::optional<BlockIndex> next_difference(const Transaction& tx, Entries before, Entries after,
                                          BlockIndex from);

// What one inode number holds in two snapshots. An orphan counts as free.
struct InodePair {
  InodeNumber number;
  Inode before{};
  Inode after{};

  bool is_same_file() const;
  bool differs_in_more_than_access_time() const;
};

// Finds what differs between two snapshots, at a cost that depends on that alone. Once either has
// been deleted, it throws ESTALE.
class Comparison {
 public:
  using EntryVisitor =
      std::function<void(InodeNumber inode, uint32_t type, const std::string& name)>;

  // Stands for the files that programs see, which may change meanwhile.
  static constexpr Generation kVisibleFiles = UINT32_MAX;

  // Each is known by its generation. 0 for `before` compares with nothing.
  Comparison(Store& store, uint64_t hash_seed, Generation before, Generation after)
      : store_(store), hash_seed_(hash_seed), before_(before), after_(after) {}

  // As Store::transact(). The roots in an InodePair may be followed only in here.
  template <typename Body>
  auto transact(const Body& body) {
    return store_.transact([&](const Transaction& tx) {
      inode_table_of(tx, before_);
      inode_table_of(tx, after_);
      return body(tx);
    });
  }

  // Those that differ in the next block of the inode table that does. Moves `from` past it, or to
  // nothing at the end.
  std::vector<InodePair> next_inodes(std::optional<BlockIndex>& from);

  // The entries of directory `one` that `other` lacks. That may be a free inode.
  void for_each_entry_only_in(const Inode& one, const Inode& other, const EntryVisitor& visit);

 private:
  static const WideRoot& inode_table_of(const Transaction& tx, Generation generation);

  Store& store_;
  const uint64_t hash_seed_;
  const Generation before_;
  const Generation after_;
};

}  // namespace tracklfs::lfs
