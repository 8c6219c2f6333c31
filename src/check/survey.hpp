#pragma once

#include <set>

#include "check/block_verifier.hpp"
#include "check/census.hpp"
#include "check/segment_map.hpp"
#include "check/tree_walker.hpp"

namespace lfs {

// One look at all of a volume's state in memory: what is wrong with it, and what would set it
// right.
struct Survey {
  Census census;
  std::vector<Finding> findings;
  std::vector<Finding> miscounts;  // in the totals and the usage table
  std::vector<std::string> notes;

  std::vector<Mend> table_mends;  // of the inode table
  std::vector<Mend> file_mends;
  std::vector<Owner> strays;    // blocks that lie in no segment
  std::vector<Owner> unlisted;  // blocks that no summary lists
  std::set<InodeNumber> unusable_inodes;
  std::set<InodeNumber> unusable_xattrs;

  Totals totals{};  // the counts of blocks and inodes, as they should be
  uint64_t stored_blocks = 0;
};

// Leaves its count in `segments`. The census knows the paths of the inodes in `of_interest`.
Survey take_survey(Volume& volume, SegmentMap& segments, const CheckOptions& options,
                   const std::vector<InodeNumber>& of_interest = {});

}  // namespace lfs
