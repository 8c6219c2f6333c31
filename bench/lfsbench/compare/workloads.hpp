#pragma once

#include <functional>
#include <string>
#include <vector>

#include "device/block_device.hpp"
#include "lfsbench/compare/trial.hpp"
#include "lfsbench/timing.hpp"

namespace tracklfs::bench {

// A further result of a run.
struct Figure {
  std::string key;      // in JSON
  std::string heading;  // in the table
  double value = 0;
};

// What one run of a workload gave.
struct Score {
  double value = 0;
  LatencySamples latencies;  // empty unless single operations were timed
  std::vector<Figure> figures;
};

// Times operation(0), operation(1) and so on, each after a random pause. Scores their rate.
Score repeat_operation(Duration time, Duration longest_pause,
                       const std::function<void(uint64_t)>& operation);

// What the bare device gives.
using RawLimit = std::function<double(device::BlockDevice&, const CompareSettings&)>;

// The size of a large file: 1 GiB, scaled, but no more than half of the device.
uint64_t bulk_bytes(const Trial& trial);
// For that much, in MiB/s.
RawLimit raw_streaming(device::IoRequest::Kind kind);

struct CompareWorkload {
  std::string name;
  std::string purpose;
  std::string unit;  // a rate ends in "/s", and is better when higher; a time is better when lower
  std::function<Score(Trial&)> run;
  RawLimit raw_limit;  // may be empty
  std::string needs;   // a program; may be empty
  std::string legend;  // printed below the table; may be empty
  bool needs_snapshots = false;

  bool is_rate() const { return unit.ends_with("/s"); }
};

std::vector<CompareWorkload> commit_workloads();
std::vector<CompareWorkload> busy_workloads();
std::vector<CompareWorkload> pgbench_workloads();
std::vector<CompareWorkload> small_file_workloads();
std::vector<CompareWorkload> bulk_workloads();
std::vector<CompareWorkload> compression_workloads();
std::vector<CompareWorkload> snapshot_workloads();

}  // namespace tracklfs::bench
