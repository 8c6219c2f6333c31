// The write cost of a workload, once cleaning has settled.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "cleaner/write_cost.hpp"
#include "papers/testbed.hpp"

namespace tracklfs::papers {

// The first zone of an Atlas 10K II without its write cache, as in the traxtents paper. The volume
// is 50 times the file system's cache.
TestbedOptions atlas_testbed(uint64_t volume_bytes);

enum class Overwrites {
  kUniform,
  kHotAndCold,  // 90% of them go to every tenth block
};

// Random 4 KiB overwrites of one file, with no pause.
struct SteadyRun {
  TestbedOptions testbed;
  Overwrites overwrites = Overwrites::kHotAndCold;
  double utilisation = 0.8;  // live bytes over segment bytes
};

// In the order of `runs`, which share the machine's cores.
std::vector<cleaner::WriteCost> steady_costs(std::span<const SteadyRun> runs);

// Writes whole files, and deletes the oldest to keep `fullness` as df shows it.
cleaner::WriteCost rotating_files_cost(const TestbedOptions& options, double fullness);

}  // namespace tracklfs::papers
