// Which blocks are kept twice, on a volume with twins.
#pragma once

#include "lfs/store/block_cache.hpp"

namespace tracklfs::lfs {

// For a block at `level` of a tree whose level 0 holds `leaves`. All is twinned but a file's data
// and the nodes just above it. Those nodes are the bulk of a checkpoint, and each leads to only
// 1 MiB of one file.
constexpr bool is_twinned(Content leaves, unsigned level) {
  return leaves == Content::kMetadata || level > 1;
}

}  // namespace tracklfs::lfs
