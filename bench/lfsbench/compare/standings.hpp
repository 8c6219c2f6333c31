// The results of a comparison, as a table and as JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "lfsbench/compare/workloads.hpp"

namespace tracklfs::bench {

// All rounds of one workload on one peer, or on the raw device.
struct Standing {
  std::string name;
  std::vector<double> values;
  LatencySamples latencies;
  std::vector<std::vector<Figure>> figures;  // of each round
  std::string failure;                       // if so, there are no values
};

void print_standings(const CompareWorkload& workload, const std::vector<Standing>& standings);
nlohmann::ordered_json standings_json(const CompareWorkload& workload,
                                      const std::vector<Standing>& standings);

}  // namespace tracklfs::bench
