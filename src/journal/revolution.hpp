// Tells a platter from a cache, and either from noise, by rewriting one sector again and again.
#pragma once

#include "journal/write_timer.hpp"

namespace tracklfs::journal {

enum class Noise {
  kNone,
  kSome,      // many completions are late, as on a busy host; the others still give angles
  kDrowning,  // writes wait for other work on the drive, or no pattern shows at all
};

struct Rhythm {
  Duration revolution{};  // zero without a beat. A timer's ticks have one too.
  Noise noise = Noise::kDrowning;
  Duration quickest{};  // of the writes: what one takes when its sector comes round just in time
};

// Pauses for random times between the rewrites. If the completions keep a beat whatever the pause,
// that beat is the revolution; if each write takes the same time, a cache answers. `rough` is about
// a revolution. On a busy host most completions are late, and it takes longer to hear the beat.
Rhythm measure_rhythm(WriteTimer& timer, Duration rough);

// Whether the drive turns in `revolution`, and so quietly that a dozen writes show it.
bool keeps_beat(WriteTimer& timer, Duration revolution);

// What a few rewrites without pauses take.
struct Pace {
  // Set if some came quicker than any platter turns. Noise cannot fake that, as it only adds time.
  std::optional<Duration> without_rotation;
  bool steady = false;
};
Pace measure_pace(WriteTimer& timer);

}  // namespace tracklfs::journal
