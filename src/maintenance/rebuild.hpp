// Rebuilding or replacing an array's member, with the usage table to say what is worth copying.
#pragma once

#include "lfs/volume.hpp"
#include "raid/rebuilder.hpp"

namespace tracklfs::maintenance {

// The segments that the volume or its recovery may read, in order, with neighbours merged. Where
// the usage table is damaged, all of them. Those last written before `since` are left out.
std::vector<Extent> extents_in_use(lfs::Volume& volume, lfs::Generation since = 0);

// Streams, but gives way to commits.
raid::RebuildPace copying_pace(lfs::Volume& volume);

// Makes `drive` the member that the volume's array lacks, or carries on doing so. One that can
// catch up gets only what it lacks. The volume may be in use, or read-only on a writable array. One
// thread at a time.
raid::RebuildResult rebuild_member(lfs::Volume& volume, const raid::Drive& drive,
                                   const Progress& progress);
// Likewise fills the successor that raid::begin_replacement() has named, and then promotes it.
raid::RebuildResult replace_member(lfs::Volume& volume, const Progress& progress);

}  // namespace tracklfs::maintenance
