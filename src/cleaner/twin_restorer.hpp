#pragma once

#include <optional>
#include <vector>

#include "cleaner/cleaner.hpp"
#include "lfs/log/stall_detector.hpp"
#include "lfs/upkeep/single_finder.hpp"

namespace tracklfs::cleaner {

// Gives metadata that has one good copy two again, by moving it. It empties each pair of segments
// in which a bad copy was met, and searches the volume if some metadata was written only once.
class TwinRestorer {
 public:
  TwinRestorer(lfs::Volume& volume, Cleaner& cleaner) : volume_(volume), cleaner_(cleaner) {}

  // One short round, for a caller that holds the upkeep mutex and has found the volume writable.
  // False if there is nothing that it can do now.
  bool step();
  // All the rounds, taking the mutex for each. False if some metadata still has one good copy, for
  // lack of room, because of damage, or because `progress` stopped it. Throws EROFS if it may not.
  bool run(const Progress& progress = {});

 private:
  bool wants_search();
  void empty_bad_pair(int64_t floor);
  void search_on(int64_t floor);
  // Moves them, and keeps those that are still to be moved.
  void move(std::vector<lfs::LiveBlock>& blocks, int64_t floor);

  lfs::Volume& volume_;
  Cleaner& cleaner_;
  lfs::StallDetector stall_detector_;
  std::optional<lfs::SingleFinder> finder_;
  std::vector<lfs::LiveBlock> singles_;  // found, and yet to be moved
  bool has_lost_singles_ = false;
  TimePoint next_search_ = TimePoint::min();
};

}  // namespace tracklfs::cleaner
