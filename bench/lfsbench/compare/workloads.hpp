#pragma once

#include <functional>
#include <string>
#include <vector>

#include "device/block_device.hpp"
#include "lfsbench/compare/trial.hpp"
#include "lfsbench/timing.hpp"

namespace tracklfs::bench {

// What one run of a workload gave.
struct Score {
  double value = 0;
  LatencySamples latencies;  // empty unless single operations were timed
};

struct CompareWorkload {
  std::string name;
  std::string purpose;
  std::string unit;  // a rate ends in "/s", and is better when higher; a time is better when lower
  std::function<Score(Trial&)> run;
  std::function<double(device::BlockDevice&, const CompareSettings&)> raw_limit;  // may be empty
  std::string needs;  // a program; may be empty

  bool is_rate() const { return unit.ends_with("/s"); }
};

std::vector<CompareWorkload> commit_workloads();
std::vector<CompareWorkload> pgbench_workloads();
std::vector<CompareWorkload> small_file_workloads();
std::vector<CompareWorkload> bulk_workloads();

}  // namespace tracklfs::bench
