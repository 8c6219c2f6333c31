// Plots, as SVG that needs no script, font file or style sheet.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tracklfs::cli {

struct PlotAxis {
  std::string title;
  bool logarithmic = false;                  // a linear axis starts at zero, unless it has ticks
  std::vector<double> ticks;                 // in order, from end to end; chosen if empty
  std::function<std::string(double)> label;  // of a tick; the plain number if empty
};

struct PlotPoint {
  double x = 0;
  double y = 0;
};

struct PlotSeries {
  enum class Style {
    kMarked,  // a line with a dot at each point
    kLine,
    kDashed,
    kBars,  // each from its point's x to the next one's, on top of the bars before it
  };

  std::string name;  // for the legend
  std::vector<PlotPoint> points;
  Style style = Style::kMarked;
  std::string colour;  // chosen if empty
};

struct Plot {
  std::string title;
  PlotAxis x;
  PlotAxis y;
  std::vector<PlotSeries> series;
};

// One <svg> element, which is also a whole file. Points that an axis cannot show are left out.
std::string draw_plot(const Plot& plot);

// For the text and the attributes of HTML or SVG.
std::string escape_markup(std::string_view text);

}  // namespace tracklfs::cli
