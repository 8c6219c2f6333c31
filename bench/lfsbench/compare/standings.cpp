#include "lfsbench/compare/standings.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

namespace tracklfs::bench {
namespace {

double median_of(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double median_value(const Standing& standing) {
  return median_of(standing.values);
}

std::vector<Figure> median_figures(const Standing& standing) {
  std::vector<Figure> medians =
      standing.figures.empty() ? std::vector<Figure>() : standing.figures.front();
  for (size_t index = 0; index < medians.size(); ++index) {
    std::vector<double> values;
    for (const std::vector<Figure>& round : standing.figures) {
      values.push_back(round[index].value);
    }
    medians[index].value = median_of(values);
  }
  return medians;
}

// How many times as fast as `other` trackLFS is, if it ran.
std::optional<double> speedup_over(const Standing& other, const CompareWorkload& workload,
                                   const std::vector<Standing>& standings) {
  const auto ours = std::find_if(standings.begin(), standings.end(),
                                 [](const Standing& standing) { return standing.name == "lfs"; });
  if (ours == standings.end() || ours->values.empty() || &*ours == &other) {
    return std::nullopt;
  }
  return workload.is_rate() ? ratio(median_value(*ours), median_value(other))
                            : ratio(median_value(other), median_value(*ours));
}

std::string three_figures(double value) {
  const int decimals = value >= 100 ? 0 : value >= 10 ? 1 : 2;
  return fmt::format("{:.{}f}", value, decimals);
}

void print_figures(const std::vector<Standing>& standings) {
  bool has_headings = false;
  for (const Standing& standing : standings) {
    std::string headings;
    std::string values;
    for (const Figure& figure : median_figures(standing)) {
      headings += fmt::format("{:>13}", figure.heading);
      values += fmt::format("{:>13}", three_figures(figure.value));
    }
    if (values.empty()) {
      continue;
    }
    if (!std::exchange(has_headings, true)) {
      fmt::print("  {:<15}{}\n", "", headings);
    }
    fmt::print("  {:<15}{}\n", standing.name, values);
  }
}

}  // namespace

void print_standings(const CompareWorkload& workload, const std::vector<Standing>& standings) {
  const bool has_latencies = std::any_of(standings.begin(), standings.end(),
                                         [](const auto& one) { return one.latencies.count() > 0; });
  fmt::print("\n{}: {} ({})\n", workload.name, workload.purpose, workload.unit);
  fmt::print("  {:<15}{:>9}{:>18}{:>10}{}\n", "", "median", "spread", "lfs is",
             has_latencies ? "   p50 ms   p95 ms   p99 ms   max ms" : "");
  for (const Standing& standing : standings) {
    if (standing.values.empty()) {
      fmt::print("  {:<15}failed: {}\n", standing.name, standing.failure);
      continue;
    }
    const auto [lowest, highest] = std::ranges::minmax(standing.values);
    const std::optional<double> speedup = speedup_over(standing, workload, standings);
    std::string row = fmt::format("  {:<15}{:>9}{:>18}{:>10}", standing.name,
                                  three_figures(median_value(standing)),
                                  three_figures(lowest) + " to " + three_figures(highest),
                                  speedup ? three_figures(*speedup) + "x" : "");
    if (standing.latencies.count() > 0) {
      for (const double share : {0.5, 0.95, 0.99, 1.0}) {
        row += fmt::format("{:>9}", three_figures(standing.latencies.milliseconds_at(share)));
      }
    }
    fmt::print("{}\n", row.substr(0, row.find_last_not_of(' ') + 1));
  }
  print_figures(standings);
  if (!workload.legend.empty()) {
    fmt::print("{}\n", workload.legend);
  }
  std::fflush(stdout);
}

nlohmann::ordered_json standings_json(const CompareWorkload& workload,
                                      const std::vector<Standing>& standings) {
  auto results = nlohmann::ordered_json::array();
  for (const Standing& standing : standings) {
    nlohmann::ordered_json& result = results.emplace_back();
    result["peer"] = standing.name;
    if (standing.values.empty()) {
      result["error"] = standing.failure;
      continue;
    }
    result["median"] = median_value(standing);
    result["values"] = standing.values;
    if (const std::optional<double> speedup = speedup_over(standing, workload, standings)) {
      result["lfs_speedup"] = *speedup;
    }
    if (standing.latencies.count() > 0) {
      result["latency_ms"] = standing.latencies.to_json();
    }
    for (const Figure& figure : median_figures(standing)) {
      result[figure.key] = figure.value;
    }
  }
  return {{"name", workload.name}, {"unit", workload.unit}, {"results", results}};
}

}  // namespace tracklfs::bench
