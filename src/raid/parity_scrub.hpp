#pragma once

#include <set>

#include "base/progress.hpp"
#include "raid/array.hpp"

namespace lfs {

// Finds rows whose parity disagrees with their data, beside a pass that verifies the data. Parity
// is all that can heal a rotten block, so none is rewritten until that pass has seen every block.
// The array may be in use. On a single drive, or an array that lacks a member, it does nothing.
class ParityScrub {
 public:
  explicit ParityScrub(BlockDevice& device) : array_(as_array(device)) {}

  // Compares the rows of `extent`, all of which have been written.
  void check(Extent extent);
  uint64_t wrong_rows() const { return wrong_rows_; }

  // Makes the parity of those rows agree with their data, if the array may be repaired.
  void repair(const Progress& progress = {});

 private:
  uint64_t compare(Extent extent, bool rewrite);

  Array* array_;
  std::set<Extent> wrong_;  // each has a wrong row
  uint64_t wrong_rows_ = 0;
};

}  // namespace lfs
