// Each is defined in the file of its name, and listed in experiments.cpp.
#pragma once

#include <cstdint>

#include "papers/experiment.hpp"

namespace tracklfs::papers {

Findings measure_head_time();
// Smaller arguments than those in experiments.cpp make these quicker.
Findings measure_segment_size(uint64_t volume_bytes);
Findings measure_one_revolution(uint64_t volume_bytes);
Findings measure_amplification(uint64_t volume_bytes);
Findings measure_utilisation(uint64_t volume_bytes);
Findings measure_large_files(uint64_t file_bytes);
Findings measure_small_files(uint64_t files);
Findings measure_scans(uint64_t file_bytes);
Findings measure_streams(uint64_t rounds);
Findings measure_fast_band(uint64_t disk_bytes);
Findings measure_log_skipping(uint64_t transactions);
Findings measure_range_writes();
Findings measure_raid();

}  // namespace tracklfs::papers
