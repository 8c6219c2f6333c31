// Bringing a mirror's member that was absent up to date, by copying only what has changed.
//
// No record of changes is kept. The member's own checkpoint says which generation of the volume it
// has whole, and the usage table says in which generation each segment was last written.
#pragma once

#include "lfs/volume.hpp"
#include "raid/array.hpp"

namespace tracklfs::maintenance {

// Makes `drive` the member that is being rebuilt, if it can catch up, and no other is. False, with
// nothing written, otherwise. rebuild_member() then copies what it lacks.
bool take_back(raid::Array& array, const raid::Drive& drive);

// The drive of a mirror that rebuild_member() should be given next, or null. It is the one that is
// part-way, or else one that has returned, which is taken back. A member that lacks
// everything is left for the administrator to rebuild.
raid::Drive next_to_catch_up(raid::Array& array);

// The first step of catching up. After a checkpoint the member needs no commit that it has missed,
// so it gets only the fixed area, and keeps its journal and its skip model. Does nothing for a
// member that needs everything, or on a volume that cannot be written.
void skip_the_journal(lfs::Volume& volume, raid::Array& array);

}  // namespace tracklfs::maintenance
