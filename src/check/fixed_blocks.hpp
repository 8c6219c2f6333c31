// What everything else hangs from: the copies of the superblock and of the checkpoint.
#pragma once

#include "check/check.hpp"
#include "lfs/format/checkpoint.hpp"

namespace tracklfs::check {

struct FixedBlocks {
  lfs::Superblock super;
  std::optional<lfs::CheckpointRecord> checkpoint;  // the newer one; none if both slots are damaged
  bool has_unreadable_slot = false;
  std::optional<Sector> far_source;  // where `super` was found, if both near copies are gone
};

// Adds what is wrong with the copies to `report`. Throws if there is no superblock.
FixedBlocks read_fixed_blocks(device::BlockDevice& device, CheckReport& report);

// The far superblocks are in no segment, but an array has parity there too.
void visit_far_rows(device::BlockDevice& device, const lfs::Superblock& super,
                    const PartialVisitor& visit);

// Rewrites the near copies that differ, and never the last good one first.
void restore_fixed_blocks(device::BlockDevice& device, const FixedBlocks& fixed_blocks);
// Rewrites the far ones that differ. No checkpoint may have a segment there.
void restore_far_superblocks(device::BlockDevice& device, const lfs::Superblock& super);

// Whether a single drive ends before its volume does.
bool is_cut_short(const lfs::Superblock& super, const device::DeviceInfo& info);

}  // namespace tracklfs::check
