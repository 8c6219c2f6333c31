#include "papers/command.hpp"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>

#include "base/settings.hpp"
#include "cli/interrupt.hpp"
#include "cli/progress_bar.hpp"
#include "papers/experiment.hpp"

namespace tracklfs::papers {
namespace {

std::vector<Experiment> chosen_experiments(const std::vector<std::string>& names) {
  const std::vector<Experiment> all = all_experiments();
  std::vector<Experiment> chosen;
  for (const std::string& typed : names) {
    const std::string name = lower_case(typed);
    const auto found = std::ranges::find(all, name, &Experiment::name);
    if (found == all.end()) {
      throw cli::UsageError(fmt::format("there is no experiment '{}'", typed));
    }
    if (std::ranges::find(chosen, name, &Experiment::name) == chosen.end()) {
      chosen.push_back(*found);
    }
  }
  return names.empty() ? all : chosen;
}

void prepare_plot_folder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    fail(error.value(), "{}: cannot make a directory for the plots: {}", folder, error.message());
  }
  if (access(folder.c_str(), W_OK | X_OK) != 0) {
    fail_errno("{}: cannot write the plots there", folder);
  }
}

void save_plots(const Findings& findings, const std::string& folder) {
  for (const auto& [name, plot] : findings.charts) {
    const std::string path = fmt::format("{}/{}.svg", folder, name);
    std::ofstream file(path);
    file << cli::draw_plot(plot);
    file.close();
    if (!file) {
      fail_errno("{}: cannot write", path);
    }
  }
}

std::string figure_text(double value) {
  return std::abs(value) >= 100 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
}

void print_findings(const Experiment& experiment, const Findings& findings) {
  fmt::print("\n{}: {} ({})\n", experiment.name, experiment.purpose, experiment.source);
  fmt::print("  {:<36} {:>8} {:>9}\n", "", "paper", "measured");
  for (const Figure& figure : findings.figures) {
    fmt::print("  {:<36} {:>8} {:>9}  {}\n", figure.name,
               figure.paper ? figure_text(*figure.paper) : "-", figure_text(figure.measured),
               figure.unit);
  }
  std::fflush(stdout);
}

void add_findings(nlohmann::ordered_json& report, const Experiment& experiment,
                  const Findings& findings) {
  for (const Figure& figure : findings.figures) {
    report["experiments"].push_back(
        {{"name", fmt::format("{}/{}", experiment.name, figure.name)},
         {"paper", figure.paper ? nlohmann::ordered_json(*figure.paper) : nullptr},
         {"measured", figure.measured},
         {"unit", figure.unit},
         {"source", experiment.source}});
  }
  for (const auto& [name, plot] : findings.charts) {
    for (const cli::PlotSeries& line : plot.series) {
      auto points = nlohmann::ordered_json::array();
      for (const cli::PlotPoint& point : line.points) {
        points.push_back({point.x, point.y});
      }
      report["curves"].push_back({{"plot", name},
                                  {"label", line.name},
                                  {"x", plot.x.title},
                                  {"y", plot.y.title},
                                  {"points", points}});
    }
  }
}

int run_experiments(const cli::Arguments& arguments) {
  const std::vector<Experiment> experiments = chosen_experiments(arguments.operands());
  const std::optional<std::string> plot_folder = arguments.text("plots");
  const bool json = arguments.has("json");
  if (plot_folder) {
    prepare_plot_folder(*plot_folder);
  }
  if (!json) {
    fmt::print("All disks are emulated, and all times virtual.\n");
  }
  nlohmann::ordered_json report{{"emulated", true},
                                {"experiments", nlohmann::ordered_json::array()},
                                {"curves", nlohmann::ordered_json::array()}};
  for (size_t index = 0; index < experiments.size(); ++index) {
    const Experiment& experiment = experiments[index];
    cli::ProgressBar bar{std::string(experiment.name)};
    bar.update(index, experiments.size());
    const Findings findings = experiment.run();
    bar.erase();
    cli::fail_if_interrupted();
    json ? add_findings(report, experiment, findings) : print_findings(experiment, findings);
    if (plot_folder) {
      save_plots(findings, *plot_folder);
    }
  }
  if (json) {
    fmt::print("{}\n", report.dump());
  }
  return 0;
}

std::string experiment_list() {
  std::string text = "Experiments:";
  for (const Experiment& experiment : all_experiments()) {
    text += fmt::format("\n  {:<16} {}", experiment.name, experiment.purpose);
  }
  return text;
}

}  // namespace

cli::Command papers_command() {
  return {
      .name = "papers",
      .purpose = "Repeat the papers' experiments on emulated disks, in virtual time",
      .operands = {"[EXPERIMENT...]"},
      .options = {{"plots", "DIR", "also draw the curves, as SVG files in this directory"},
                  {"json", "", "print the results as JSON"}},
      .run = run_experiments,
      .details = experiment_list(),
  };
}

}  // namespace tracklfs::papers
