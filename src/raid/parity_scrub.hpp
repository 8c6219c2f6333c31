#pragma once

#include <map>

#include "base/progress.hpp"
#include "raid/array.hpp"

namespace tracklfs::raid {

// Finds rows whose parity disagrees with their data, beside a pass that verifies the data. Parity
// is all that can heal a rotten block, so none is rewritten until that pass has seen every block.
// The array may be in use. On a single drive, or RAID-5 that lacks a member, it does nothing.
//
// On a mirror it only tells that pass where the copies differ, and the pass heals those that it has
// checksums for. The others are dead, and no other block depends on them.
class ParityScrub {
 public:
  explicit ParityScrub(device::BlockDevice& device);

  // Compares the rows of `extent`, all of which have been written. False if they are a mirror's,
  // and its copies differ.
  bool check(Extent extent);
  std::function<bool(Extent)> checker() { return std::bind_front(&ParityScrub::check, this); }

  // Makes the parity of those rows agree with their data, if the array may be repaired.
  void repair(const Progress& progress = {});

  // The rows that were found wrong, and are not yet repaired.
  uint64_t wrong_rows() const;
  std::string complaint() const;
  // Since this was made: parity, and what reading has healed.
  uint64_t repaired_blocks() const { return repairs_so_far() - earlier_repairs_; }

 private:
  // Returns the rows that are wrong afterwards.
  uint64_t compare(Extent extent, bool rewrite);
  uint64_t repairs_so_far() const;

  Array* array_;
  uint64_t earlier_repairs_;
  std::map<Extent, uint64_t> wrong_;  // with the number of wrong rows in each
  uint64_t wrong_rows_ = 0;
};

}  // namespace tracklfs::raid
