#pragma once

#include <set>

#include "check/block_verifier.hpp"
#include "check/inode_graph.hpp"
#include "check/segment_map.hpp"
#include "check/tree_walker.hpp"

namespace tracklfs::check {

// One look at all of a volume's state in memory: what is wrong with it, and what would set it
// right.
struct Diagnosis {
  InodeGraph graph;
  std::vector<Finding> findings;
  std::vector<Finding> miscounts;  // in the totals and the usage table
  std::vector<std::string> notes;

  std::vector<Fix> table_fixes;  // of the inode table
  std::vector<Fix> file_fixes;
  std::vector<LostNode> lost_nodes;  // of the trees that cannot be worked out from others
  std::vector<lfs::Owner> strays;    // blocks that lie in no segment
  std::vector<lfs::Owner> unlisted;  // blocks that no summary lists
  std::set<InodeNumber> unusable_inodes;
  std::set<InodeNumber> unusable_xattrs;

  lfs::Totals totals{};  // the counts of blocks and inodes, as they should be
  uint64_t stored_blocks = 0;
};

// Leaves its count in `segments`. The graph knows the paths of the inodes in `of_interest`.
Diagnosis diagnose(lfs::Volume& volume, SegmentMap& segments, const CheckOptions& options,
                   const std::vector<InodeNumber>& of_interest = {});

}  // namespace tracklfs::check
