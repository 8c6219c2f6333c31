// Each is defined in the file of its name, and listed in experiments.cpp.
#pragma once

#include "papers/experiment.hpp"

namespace lfs {

Findings measure_head_time();
Findings measure_range_writes();
Findings measure_raid();

}  // namespace lfs
