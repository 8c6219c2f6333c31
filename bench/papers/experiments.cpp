#include "papers/experiments.hpp"

#include "base/units.hpp"

namespace tracklfs::papers {

std::vector<Experiment> all_experiments() {
  return {
      {"head-time", "traxtents, figure 6", "Random requests in the first zone of an Atlas 10K II",
       measure_head_time},
      {"large-files", "traxtents, table 2", "Large files on an Atlas 10K, aligned and not",
       [] { return measure_large_files(512 * kMiB); }},
      {"small-files", "traxtents, table 2",
       "PostMark's transactions on an Atlas 10K, aligned and not",
       [] { return measure_small_files(5000); }},
      {"streams", "traxtents, section 5.4.1", "4 Mb/s video streams from an Atlas 10K II",
       [] { return measure_streams(10'000); }},
      {"segment-size", "traxtents, figure 10", "Overall write cost against segment size",
       [] { return measure_segment_size(512 * kMiB); }},
      {"one-revolution", "traxtents, section 5.5", "Tracks on an X300, without zero-latency access",
       [] { return measure_one_revolution(4 * kGiB); }},
      {"utilisation", "traxtents, section 5.5", "Write cost against utilisation, for each policy",
       [] { return measure_utilisation(256 * kMiB); }},
      {"amplification", "traxtents, section 5.5", "Bytes written for each of the user's",
       [] { return measure_amplification(kGiB); }},
      {"fast-band", "fast band, section 6", "Skewed 8 KiB reads on an Atlas 10K",
       [] { return measure_fast_band(2 * kGiB); }},
      {"range-writes", "range writes, figures 4 to 6", "An Atlas 10K that chooses where to write",
       measure_range_writes},
      {"log-skipping", "range writes, figures 11 and 12", "TPC-B on an X300, with four journals",
       [] { return measure_log_skipping(20'000); }},
      {"raid", "track-aligned RAID-5, figures 8 to 10", "Five Atlas 10K IIs whose tracks differ",
       measure_raid},
      {"scans", "beyond the papers", "Scattered files on an X300, and hundreds of readers",
       [] { return measure_scans(256 * kMiB); }},
  };
}

}  // namespace tracklfs::papers
