// What cleaning costs, under the overwrites with which Rosenblum and Ousterhout compared policies.
#include <array>

#include "cleaner/policy.hpp"
#include "papers/experiments.hpp"
#include "papers/steady_state.hpp"

namespace tracklfs::papers {

Findings measure_amplification(uint64_t volume_bytes) {
  const TestbedOptions testbed = atlas_testbed(volume_bytes);
  const std::vector<cleaner::WriteCost> costs = steady_costs(std::array{
      SteadyRun{testbed, Overwrites::kHotAndCold}, SteadyRun{testbed, Overwrites::kUniform}});
  const cleaner::WriteCost rotating = rotating_files_cost(testbed, 0.9);
  return {{{"hot-and-cold", {}, costs[0].write_amplification, "times"},
           {"uniform", {}, costs[1].write_amplification, "times"},
           {"whole-files", {}, rotating.write_amplification, "times"}}};
}

Findings measure_utilisation(uint64_t volume_bytes) {
  static constexpr std::array kPercents{85.0, 80.0, 70.0, 60.0, 40.0, 20.0};
  Findings findings;
  cli::Plot plot{"90/10 overwrites on an emulated Atlas 10K II",
                 {.title = "Live bytes (% of the segments)", .ticks = {0, 20, 40, 60, 80, 100}},
                 {.title = "Write cost"}};
  for (const std::string& policy : cleaner::policy_names()) {
    std::vector<SteadyRun> runs(kPercents.size(), {atlas_testbed(volume_bytes)});
    for (size_t index = 0; index < runs.size(); ++index) {
      runs[index].testbed.cleaner.policy = policy;
      runs[index].utilisation = kPercents[index] / 100;
    }
    const std::vector<cleaner::WriteCost> costs = steady_costs(runs);
    cli::PlotSeries& line = plot.series.emplace_back(cli::PlotSeries{.name = policy});
    for (size_t index = 0; index < costs.size(); ++index) {
      line.points.push_back({kPercents[index], costs[index].write_cost});
    }
    findings.figures.push_back({policy + "-cost-at-80", {}, costs[1].write_cost, "times"});
  }
  findings.charts.push_back({"utilisation", std::move(plot)});
  return findings;
}

}  // namespace tracklfs::papers
