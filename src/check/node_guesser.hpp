// Working out a lost index node from the blocks that the log holds for its slots.
#pragma once

#include <optional>
#include <vector>

#include "lfs/format/pointer.hpp"

namespace tracklfs::check {

// A block that was written for one of a node's slots, at some time.
struct Candidate {
  lfs::Branch
      entry;  // as the node would have it. A moved block's birth is merely the latest possible.
  lfs::Generation written = 0;
  Sector segment;
  Sector partial;
};

struct EarlierNode {
  lfs::Block block;
  lfs::Generation written = 0;
};

struct NodeEvidence {
  unsigned level = 1;
  bool indexes_data = false;  // a file's node of level 1, whose blocks keep their birth when moved
  std::vector<std::vector<Candidate>> slots;  // those that may be live, the newest first
  std::vector<EarlierNode> earlier;           // the newest first
};

// The node with each slot's newest candidate, which may well be wrong.
lfs::Block likeliest_node(const NodeEvidence& evidence);

// The node that `parent` points to, byte for byte: a guess counts only if it has the parent's
// checksum and count of blocks. That vouches for every block under it too. The guesses are so few
// that, where none is right, the chance that one passes is below 1 in 60,000.
std::optional<lfs::Block> guess_node(const NodeEvidence& evidence, const lfs::Branch& parent);

}  // namespace tracklfs::check
