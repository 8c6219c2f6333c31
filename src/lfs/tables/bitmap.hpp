#pragma once

#include "lfs/store/tree.hpp"

namespace lfs {

// A set of inode numbers, as a sparse file of bits. A view, for one transaction.
class Bitmap {
 public:
  Bitmap(Store& store, WideRoot& root) : store_(store), root_(root) {}

  bool contains(InodeNumber number) const;
  void set(InodeNumber number, bool member);

  // The first number at or after `from` that is in the set, and the first that is not.
  std::optional<InodeNumber> next_member(InodeNumber from) const;
  InodeNumber next_absent(InodeNumber from) const;

 private:
  Store& store_;
  WideRoot& root_;
};

}  // namespace lfs
