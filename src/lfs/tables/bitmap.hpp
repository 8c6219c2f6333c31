#pragma once

#include "lfs/store/tree.hpp"

namespace tracklfs::lfs {

// A set of inode numbers, as a sparse file of bits.
class BitmapReader {
 public:
  BitmapReader(const Transaction& tx, const WideRoot& root) : tree_(tx, root) {}

  bool contains(InodeNumber number) const;
  // The first number at or after `from` that is in the set, and the first that is not.
  std::optional<InodeNumber> next_member(InodeNumber from) const;
  InodeNumber next_absent(InodeNumber from) const;

 private:
  TreeReader tree_;
};

void set_bit(Transaction& tx, WideRoot& bitmap, InodeNumber number, bool member);

}  // namespace tracklfs::lfs
