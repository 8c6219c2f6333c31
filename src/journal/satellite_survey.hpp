// Measures the satellites by timing writes, in about a tenth of a second each.
#pragma once

#include "journal/satellite_map.hpp"

namespace tracklfs::journal {

struct SatelliteSurvey {
  SatelliteMap map;
  uint64_t written_bytes = 0;
};

// Checks the stored map against the drive, measures what it lacks, and stores it again. Timings
// that are too noisy change nothing. It overwrites the satellites, and `model` must have runs.
// Throws EINTR if `progress` says stop.
SatelliteSurvey survey_satellites(device::BlockDevice& device, Clock& clock,
                                  const RegionLayout& layout, const SkipModel& model,
                                  const Progress& progress);

}  // namespace tracklfs::journal
