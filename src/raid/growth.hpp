// Making room for one more copy. The new place is empty, and a rebuild fills it.
#pragma once

#include "raid/array.hpp"

namespace tracklfs::raid {

// Where the volume on `drive` must end, if there are to be far labels behind it.
Sector end_before_far_labels(const device::BlockDevice& drive);

// The label of a mirror whose first member is a single drive, with its volume left where it is.
// `front_end` is where segments begin, and `end` where they end.
ArrayLabel label_in_place(const Uuid& uuid, Sector front_end, Sector end, ErrorCounts counts);

// Makes `drive` that member. What the volume keeps in kMovedFront must have been copied behind it.
// After a crash the drive is either what it was, or that member.
void adopt_drive(device::BlockDevice& drive, const ArrayLabel& label);

// Gives a whole mirror another place. It must then be assembled anew before any other use.
void add_place(Array& array);

}  // namespace tracklfs::raid
