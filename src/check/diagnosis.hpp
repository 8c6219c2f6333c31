#pragma once

#include <set>

#include "check/block_verifier.hpp"
#include "check/inode_graph.hpp"
#include "check/segment_map.hpp"
#include "check/sharing_audit.hpp"
#include "check/tree_walker.hpp"

namespace tracklfs::check {

// A block that is to be written anew.
struct Misplaced {
  lfs::Owner owner;
  lfs::Generation snapshot = 0;  // the first from this generation on holds it; 0 for the live files
  lfs::BlockRef contents;        // if the disk no longer has them
};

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
  std::vector<Misplaced> unlisted;   // blocks that no summary lists
  std::set<InodeNumber> unusable_inodes;
  std::set<InodeNumber> unusable_xattrs;

  SharingAudit::Verdict sharing;
  std::set<lfs::BlockName> lost_shared;  // damaged blocks that snapshots hold
  std::set<lfs::Generation> malformed_snapshots;

  lfs::Totals totals{};     // the counts of blocks and inodes, as they should be
  int64_t saved_bytes = 0;  // likewise
  uint64_t stored_blocks = 0;
};

// Leaves its count in `segments`. The graph knows the paths of the inodes in `of_interest`. The
// snapshots' nodes in `restored` are right in memory, and known to be damaged on the disk.
Diagnosis diagnose(lfs::Volume& volume, SegmentMap& segments, const CheckOptions& options,
                   const std::vector<InodeNumber>& of_interest = {},
                   const std::set<lfs::BlockName>& restored = {});

}  // namespace tracklfs::check
