// What everything else hangs from: the superblock and the checkpoint, each kept twice.
#pragma once

#include "check/check.hpp"
#include "lfs/format/checkpoint.hpp"

namespace lfs {

struct Anchors {
  Superblock super;
  std::optional<CheckpointRecord> checkpoint;  // the newer one; none if both slots are damaged
  bool has_unreadable_slot = false;
};

// Adds what is wrong with the copies to `report`. Throws if there is no superblock.
Anchors read_anchors(BlockDevice& device, CheckReport& report);

// Rewrites the copies that differ, and never the last good one first.
void restore_anchors(BlockDevice& device, const Anchors& anchors);

}  // namespace lfs
