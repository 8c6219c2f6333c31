// Carries on where mklfs stopped: learns more tracks, and cuts free segments anew to match them.
#pragma once

#include "cleaner/cleaner.hpp"
#include "geom/doubt.hpp"
#include "geom/track_map.hpp"

namespace tracklfs::maintenance {

struct AlignOptions {
  Duration budget = Duration::max();
  // From a profile. Without them it probes while the disk is idle.
  std::optional<geom::TrackMap> tracks;
  Progress progress;  // in sectors
};

struct AlignResult {
  bool rotating = true;
  bool complete = false;                   // it reached the end of the volume
  uint64_t aligned_bytes = 0;              // newly
  uint64_t unmapped_bytes = 0;             // where the probe found no stable tracks
  geom::Doubt doubt = geom::Doubt::kNone;  // if it is not seen to rotate
};

// Safe from any thread. Throws EROFS on a volume that is not writable.
AlignResult align_segments(lfs::Volume& volume, cleaner::Cleaner& cleaner,
                           const AlignOptions& options = {});

}  // namespace tracklfs::maintenance
