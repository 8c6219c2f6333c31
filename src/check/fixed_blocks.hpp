// What everything else hangs from: the superblock and the checkpoint, each kept twice.
#pragma once

#include "check/check.hpp"
#include "lfs/format/checkpoint.hpp"

namespace tracklfs::check {

struct FixedBlocks {
  lfs::Superblock super;
  std::optional<lfs::CheckpointRecord> checkpoint;  // the newer one; none if both slots are damaged
  bool has_unreadable_slot = false;
};

// Adds what is wrong with the copies to `report`. Throws if there is no superblock.
FixedBlocks read_fixed_blocks(device::BlockDevice& device, CheckReport& report);

// Rewrites the copies that differ, and never the last good one first.
void restore_fixed_blocks(device::BlockDevice& device, const FixedBlocks& fixed_blocks);

}  // namespace tracklfs::check
