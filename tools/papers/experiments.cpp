#include "papers/experiments.hpp"

namespace lfs {

std::vector<Experiment> all_experiments() {
  return {
      {"head-time", "traxtents, figure 6", "Random requests in the first zone of an Atlas 10K II",
       measure_head_time},
      {"range-writes", "range writes, figures 4 and 6", "An Atlas 10K that chooses where to write",
       measure_range_writes},
      {"raid", "track-aligned RAID-5, figures 8 to 10", "Five Atlas 10K IIs whose tracks differ",
       measure_raid},
  };
}

}  // namespace lfs
