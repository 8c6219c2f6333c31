// Setting right, in memory, the tables through which snapshots share blocks.
#pragma once

#include "check/diagnosis.hpp"

namespace tracklfs::check {

// The forwards that can be read, and the others as the summaries have them. It leaves them
// installed. The journal must not have been replayed.
std::vector<lfs::Forward> salvage_forwards(lfs::Volume& volume, const SegmentMap& segments,
                                           const Progress& progress);
// In place of the whole table.
void install_forwards(lfs::Volume& volume, std::span<const lfs::Forward> forwards);

// Returns to the files as they were before an interrupted receive. It keeps no account of space.
void undo_receive(lfs::Volume& volume);

// Gives up the snapshots' damaged blocks, and makes the lists and the forwards agree with the
// trees, which must not change afterwards. No free is left pending.
void rebuild_sharing(lfs::Volume& volume, const Diagnosis& diagnosis, const Progress& progress);

}  // namespace tracklfs::check
