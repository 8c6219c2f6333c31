// Finds by timing whether a device rotates, and how. A read completes as its sector passes the
// head, so completion times, modulo the period, are angles.
#pragma once

#include <optional>

#include "geom/doubt.hpp"
#include "geom/timed_reader.hpp"
#include "geom/track_map.hpp"

namespace tracklfs::geom {

struct Rotation {
  Duration period{};
  uint64_t track_sectors = 0;  // roughly, where it was measured
  bool noisy = false;          // single timings are often far off

  // The revolutions between two times.
  double turns(TimePoint from, TimePoint to) const {
    return to_seconds(to - from) / to_seconds(period);
  }
};

struct RotationSearch {
  std::optional<Rotation> found;
  Doubt doubt = Doubt::kNone;  // if none was
};

// Ends within a second or so where nothing rotates. The period is good to about 0.1%.
RotationSearch find_rotation(TimedReader& reader);

// Takes a few seconds more to make the period good to about 0.01%.
void refine_period(TimedReader& reader, Rotation& rotation);

// The sectors that pass in a revolution near `place`. Empty if angles do not follow addresses.
std::optional<uint64_t> sectors_per_revolution(TimedReader& reader, const Rotation& rotation,
                                               Sector place);

// Whether the drive reads a track from wherever the head lands. Empty with too few known tracks, or
// too much noise.
std::optional<bool> find_zero_latency(TimedReader& reader, const Rotation& rotation,
                                      const TrackMap& tracks);

}  // namespace tracklfs::geom
