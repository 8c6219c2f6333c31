// A member with a chunk plan of its own is put behind a device that moves each request from where
// the stripe map says to where the plan does. The rest of the array need not know.
#pragma once

#include "raid/chunk_plan.hpp"
#include "raid/label.hpp"
#include "raid/member_batch.hpp"

namespace tracklfs::raid {

// How `drive` should hold that member's chunks. Version 1 labels cannot tell of a plan, and a
// mirror without stripes has no chunks.
ChunkPlacement place_chunks_on(const device::BlockDevice& drive, const MemberLabel& label,
                               const StripeMap& map, const geom::TrackMap& tracks);

// Makes `drive` that member, as enrol_member() does, and notes its plan in `label`.
Drive enrol_with_plan(const Drive& drive, MemberLabel& label, const StripeMap& map,
                      const std::optional<ChunkPlan>& plan);

// The drive as the array uses it. Mends a damaged copy of its plan, and throws if both are.
Drive with_its_plan(const Drive& drive, const MemberLabel& label, const StripeMap& map);
// Null instead of an error.
Drive try_with_its_plan(const Drive& drive, const MemberLabel& label, const StripeMap& map);
// Null if it follows the stripe map, or is null itself.
const ChunkPlan* plan_of(const Drive& drive);
// How long the member must be to hold its chunks of `map`, and its far copies behind them.
Sector end_needed_on(const Drive& drive, const MemberLabel& label, const StripeMap& map);
// Fits its plan, if it has one, to a mirror's new map, and copies that to the drive's new end.
void follow_resize(const Drive& drive, const MemberLabel& label, const StripeMap& map);

// The drive itself, whether or not it has been through that. It may be null.
Drive without_plan(const Drive& drive);

}  // namespace tracklfs::raid
