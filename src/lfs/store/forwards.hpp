// The forwarding table says where a shared block lies once the cleaner has moved it. Forwards never
// chain: a second move replaces the first.
#pragma once

#include <optional>
#include <vector>

#include "lfs/format/snapshot.hpp"
#include "lfs/store/tree.hpp"

namespace tracklfs::lfs {

// Throws EIO where the table is damaged.
class ForwardReader {
 public:
  explicit ForwardReader(const Transaction& tx) : tx_(tx) {}

  // False for most blocks, and costs no read.
  bool may_have(BlockName name) const {
    return name.birth != kBirthOfSnapshotTables &&
           name.birth <= tx_.state().snapshots.forwarded_through;
  }
  std::optional<Sector> find(BlockName name) const;
  // The blocks of the table that hold the way to `name`, from the root down.
  std::vector<BlockIndex> way_to(BlockName name) const;

 protected:
  // Null for the root of an empty table.
  const ForwardNode* root() const;
  const ForwardNode& child(const ForwardNode& parent, size_t slot) const;

 private:
  const Transaction& tx_;
};

class ForwardWriter : public ForwardReader {
 public:
  explicit ForwardWriter(Transaction& tx) : ForwardReader(tx), tx_(tx) {}

  void set(BlockName name, Sector target);
  // Does nothing if it has no forward.
  void erase(BlockName name);

 private:
  TreeWriter blocks();
  ForwardNode& edit(BlockIndex index);
  // Returns the entry for the new right half, if the node had to be split.
  std::optional<Forward> insert_below(BlockIndex index, const ForwardNode& node, Forward forward);
  std::optional<Forward> insert_at(BlockIndex index, size_t slot, Forward forward);
  Forward add_node(unsigned height, std::span<const Forward> entries);
  void erase_below(BlockIndex index, const ForwardNode& node, BlockName name);
  void erase_at(BlockIndex index, size_t slot);
  void tidy_child(BlockIndex index, const ForwardNode& node, size_t slot);

  Transaction& tx_;
};

}  // namespace tracklfs::lfs
