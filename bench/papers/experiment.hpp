// The papers' experiments, repeated in virtual time. docs/papers.md discusses the results.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/plot.hpp"

namespace tracklfs::papers {

// One number of ours, beside the paper's.
struct Figure {
  std::string name;  // lower case with hyphens; it is reported as EXPERIMENT/NAME
  std::optional<double> paper;
  double measured = 0;
  std::string unit;
};

struct Chart {
  std::string name;  // of its file, without ".svg"
  cli::Plot plot;
};

struct Findings {
  std::vector<Figure> figures;
  std::vector<Chart> charts;
};

// It gives the same findings on every run, but for the order in which two threads wake at one
// moment. It calls fail_if_interrupted() at least each second.
struct Experiment {
  std::string_view name;
  std::string_view source;  // the paper, and the place in it
  std::string_view purpose;
  Findings (*run)();
};

// In the order in which they run.
std::vector<Experiment> all_experiments();

// By how many percent `value` is below `baseline`, or above it.
inline double percent_less(double value, double baseline) {
  return 100 * (1 - value / baseline);
}
inline double percent_more(double value, double baseline) {
  return 100 * (value / baseline - 1);
}

}  // namespace tracklfs::papers
