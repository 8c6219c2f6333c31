// Builds and checks a skip model by timing writes. Both overwrite the commit area.
#pragma once

#include "journal/write_timer.hpp"

namespace tracklfs::journal {

SkipModel calibrate(WriteTimer& timer);

// Whether the drive still behaves as the model says. Far quicker than calibrating.
bool is_current(WriteTimer& timer, const SkipModel& model);

}  // namespace tracklfs::journal
