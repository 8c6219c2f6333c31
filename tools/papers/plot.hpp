#pragma once

#include <string>
#include <vector>

namespace lfs {

struct PlotPoint {
  double x = 0;
  double y = 0;
};

struct PlotLine {
  std::string label;
  std::vector<PlotPoint> points;
};

// A line chart. Its y axis starts at zero.
struct Plot {
  std::string name;  // of its file, without ".svg"
  std::string title;
  std::string x_label;
  std::string y_label;
  bool logarithmic_x = false;  // then every x is above zero
  std::vector<PlotLine> lines;
};

std::string render_svg(const Plot& plot);

}  // namespace lfs
