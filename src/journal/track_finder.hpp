// Finds the region's tracks by timing. A write completes when its last sector has passed, so the
// time between two completions gives the angle between two sectors, and that jumps by the skew
// where a track ends.
#pragma once

#include "journal/write_timer.hpp"

namespace tracklfs::journal {

// Sets the model's skew and runs, given its revolution. The runs stay empty if angles do not
// follow addresses, and end early if the tracks are too irregular to find by `deadline`.
void find_tracks(WriteTimer& timer, SkipModel& model, TimePoint deadline);

// Whether angles follow addresses as the model says, which those of a timer's ticks do not, and
// tracks end where it says, at a few places.
bool tracks_match(WriteTimer& timer, const SkipModel& model);

}  // namespace tracklfs::journal
