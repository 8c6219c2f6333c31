#include "papers/plot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace lfs {
namespace {

// In pixels.
constexpr double kPlotWidth = 720;
constexpr double kPlotLeft = 70;
constexpr double kPlotRight = 690;
constexpr double kPlotTop = 45;
constexpr double kPlotBottom = 345;
constexpr double kLegendTop = 410;
constexpr double kLegendPitch = 20;

// Okabe and Ito's, which colour-blind readers can tell apart.
constexpr std::array<std::string_view, 6> kLineColours{"#0072b2", "#d55e00", "#009e73",
                                                       "#cc79a7", "#e69f00", "#000000"};

class Axis {
 public:
  // Covers `least` to `most` with round ticks, which run from pixel `from` to pixel `to`.
  Axis(double least, double most, bool logarithmic, double from, double to)
      : logarithmic_(logarithmic), from_(from), to_(to) {
    if (logarithmic) {
      const double base = most / least > 1024 ? 10 : 2;
      ticks_.push_back(std::pow(base, std::floor(std::log2(least) / std::log2(base))));
      while (ticks_.size() < 2 || ticks_.back() < most) {
        ticks_.push_back(ticks_.back() * base);
      }
      return;
    }
    const double step = round_step(most > least ? (most - least) / 8 : 1);
    const double first = std::floor(least / step);
    while (ticks_.size() < 2 || ticks_.back() < most) {
      ticks_.push_back((first + static_cast<double>(ticks_.size())) * step);
    }
  }

  const std::vector<double>& ticks() const { return ticks_; }

  double pixel(double value) const {
    const double first = scaled(ticks_.front());
    return from_ + (to_ - from_) * (scaled(value) - first) / (scaled(ticks_.back()) - first);
  }

 private:
  static double round_step(double least) {
    const double power = std::pow(10, std::floor(std::log10(least)));
    for (const double factor : {1, 2, 5}) {
      if (factor * power >= least) {
        return factor * power;
      }
    }
    return 10 * power;
  }

  double scaled(double value) const { return logarithmic_ ? std::log(value) : value; }

  bool logarithmic_;
  double from_;
  double to_;
  std::vector<double> ticks_;
};

std::pair<Axis, Axis> axes_of(const Plot& plot) {
  double least_x = std::numeric_limits<double>::max();
  double most_x = std::numeric_limits<double>::lowest();
  double most_y = 0;
  for (const PlotLine& line : plot.lines) {
    for (const PlotPoint& point : line.points) {
      least_x = std::min(least_x, point.x);
      most_x = std::max(most_x, point.x);
      most_y = std::max(most_y, point.y);
    }
  }
  if (least_x > most_x) {
    least_x = most_x = 1;
  }
  return {Axis(least_x, most_x, plot.logarithmic_x, kPlotLeft, kPlotRight),
          Axis(0, most_y, false, kPlotBottom, kPlotTop)};
}

std::string svg_text(double x, double y, std::string_view attributes, std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    escaped += letter == '<' ? "&lt;" : letter == '&' ? "&amp;" : std::string(1, letter);
  }
  return fmt::format("<text x='{:.0f}' y='{:.0f}' {}>{}</text>\n", x, y, attributes, escaped);
}

std::string svg_grid(const Axis& across, const Axis& up) {
  std::string svg;
  for (const double tick : across.ticks()) {
    const double x = across.pixel(tick);
    svg += fmt::format("<path d='M{:.0f} {}V{}' stroke='#ddd'/>", x, kPlotTop, kPlotBottom);
    svg += svg_text(x, kPlotBottom + 18, "text-anchor='middle'", fmt::format("{:g}", tick));
  }
  for (const double tick : up.ticks()) {
    const double y = up.pixel(tick);
    svg += fmt::format("<path d='M{} {:.0f}H{}' stroke='#ddd'/>", kPlotLeft, y, kPlotRight);
    svg += svg_text(kPlotLeft - 8, y + 4, "text-anchor='end'", fmt::format("{:g}", tick));
  }
  return svg;
}

std::string svg_line(const PlotLine& line, size_t index, const Axis& across, const Axis& up) {
  const std::string stroke = fmt::format("fill='none' stroke='{}' stroke-width='2'",
                                         kLineColours.at(index % kLineColours.size()));
  std::string points;
  for (const PlotPoint& point : line.points) {
    points += fmt::format("{:.1f},{:.1f} ", across.pixel(point.x), up.pixel(point.y));
  }
  const double legend = kLegendTop + kLegendPitch * static_cast<double>(index);
  return fmt::format("<polyline points='{}' {}/>\n<path d='M{} {}h24' {}/>", points, stroke,
                     kPlotLeft, legend - 4, stroke) +
         svg_text(kPlotLeft + 32, legend, "text-anchor='start'", line.label);
}

}  // namespace

std::string render_svg(const Plot& plot) {
  const auto [across, up] = axes_of(plot);
  const double middle = (kPlotLeft + kPlotRight) / 2;
  std::string svg = fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
      "font-family='sans-serif' font-size='13'>\n<rect width='{0}' height='{1}' fill='white'/>\n",
      kPlotWidth, kLegendTop + kLegendPitch * static_cast<double>(plot.lines.size()));
  svg += svg_text(middle, 26, "text-anchor='middle' font-weight='bold'", plot.title);
  svg += svg_text(middle, kPlotBottom + 40, "text-anchor='middle'", plot.x_label);
  svg += svg_text(-(kPlotTop + kPlotBottom) / 2, 20, "text-anchor='middle' transform='rotate(-90)'",
                  plot.y_label);
  svg += svg_grid(across, up);
  for (size_t index = 0; index < plot.lines.size(); ++index) {
    svg += svg_line(plot.lines[index], index, across, up);
  }
  return svg + "</svg>\n";
}

}  // namespace lfs
