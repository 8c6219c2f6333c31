// Getting back lost index nodes. Every block is listed in a summary with its owner, so the log
// knows what may have been under a node, and the checksum in the node's parent says what was.
#pragma once

#include <vector>

#include "check/segment_map.hpp"
#include "check/tree_walker.hpp"

namespace tracklfs::check {

struct SalvagedNode {
  lfs::Owner owner;
  // The node as it was. Null if no guess has the parent's checksum.
  lfs::BlockRef verified;
  // Otherwise the newest blocks of level 0 that the log holds for it. They may be out of date, or
  // damaged.
  std::vector<std::pair<BlockIndex, lfs::Pointer>> unverified;
  lfs::Pointer pointer{};        // to a node that is verified
  lfs::Generation snapshot = 0;  // as in LostNode

  // The file that it belongs to, or the numbers that unverified blocks of the inode table cover.
  std::vector<InodeNumber> inodes_concerned() const;
};

// For a volume whose journal is yet to be replayed, with a fresh count in `segments`. A node of
// which nothing can be had is left out. All of `lost` are of one version of the files. Changes
// nothing.
std::vector<SalvagedNode> salvage_nodes(lfs::Volume& volume, const SegmentMap& segments,
                                        std::span<const LostNode> lost, const Progress& progress);

}  // namespace tracklfs::check
