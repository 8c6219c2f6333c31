#pragma once

#include "journal/write_timer.hpp"

namespace tracklfs::journal {

// Rewrites one sector after pauses of random lengths. If the completions keep a beat whatever the
// pause, that beat is the revolution. Otherwise this returns zero. `rough` is about a revolution.
// On a busy host most completions are late, and it takes longer to hear the beat.
Duration measure_revolution(WriteTimer& timer, Duration rough);

}  // namespace tracklfs::journal
