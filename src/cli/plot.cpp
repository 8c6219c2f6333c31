#include "cli/plot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <ranges>

namespace tracklfs::cli {
namespace {

constexpr double kPlotWidth = 560;
constexpr double kPlotLeft = 62;
constexpr double kPlotRight = kPlotWidth - 26;
constexpr double kPlotTop = 42;
constexpr double kPlotBottom = 270;
constexpr double kLegendTop = kPlotBottom + 62;
constexpr double kLegendRowHeight = 18;

// Okabe and Ito's colours, which stay apart for the colour-blind.
constexpr std::array kPlotColours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"};

bool can_show(const PlotAxis& axis, double value) {
  return std::isfinite(value) && (axis.logarithmic ? value > 0 : value >= 0) &&
         (axis.ticks.empty() || (value >= axis.ticks.front() && value <= axis.ticks.back()));
}

std::vector<double> linear_ticks(double highest) {
  static constexpr double kMaxSteps = 6;
  highest = highest > 0 ? highest : 1;
  const double decade = std::pow(10, std::floor(std::log10(highest / kMaxSteps)));
  double step = decade;
  for (const double factor : {2, 5, 10}) {
    step = highest / step > kMaxSteps ? decade * factor : step;
  }
  std::vector<double> ticks{0};
  while (ticks.back() < highest - step / 1e6) {
    ticks.push_back(step * static_cast<double>(ticks.size()));
  }
  return ticks;
}

std::vector<double> logarithmic_ticks(double lowest, double highest) {
  const auto factors = highest > 300 * lowest ? std::vector{1.0} : std::vector{1.0, 2.0, 5.0};
  std::vector<double> ticks;
  for (auto power = static_cast<int>(std::floor(std::log10(lowest))) - 1;; ++power) {
    for (const double factor : factors) {
      const double tick = factor * std::pow(10, power);
      if (tick <= lowest) {
        ticks.clear();
      }
      ticks.push_back(tick);
      if (tick >= highest && ticks.size() > 1) {
        return ticks;
      }
    }
  }
}

// Turns an axis's values into coordinates.
class PlotScale {
 public:
  PlotScale(const PlotAxis& axis, std::vector<double> values, double from, double to)
      : axis_(axis), ticks_(axis.ticks), from_(from), to_(to) {
    std::erase_if(values, [&](double value) { return !can_show(axis, value); });
    if (values.empty()) {
      values.push_back(1);
    }
    const auto [lowest, highest] = std::ranges::minmax(values);
    if (ticks_.empty()) {
      ticks_ = axis.logarithmic ? logarithmic_ticks(lowest, highest) : linear_ticks(highest);
    }
  }

  const std::vector<double>& ticks() const { return ticks_; }

  std::string label(double tick) const {
    return escape_markup(axis_.label ? axis_.label(tick) : fmt::format("{:.10g}", tick));
  }

  double operator()(double value) const {
    const double start = warp(ticks_.front());
    const double offset = warp(std::clamp(value, ticks_.front(), ticks_.back())) - start;
    return from_ + (to_ - from_) * offset / (warp(ticks_.back()) - start);
  }

 private:
  double warp(double value) const { return axis_.logarithmic ? std::log(value) : value; }

  const PlotAxis& axis_;
  std::vector<double> ticks_;
  double from_;
  double to_;
};

// The series, with each bar raised by those under it.
std::vector<PlotSeries> stack_bars(std::vector<PlotSeries> all) {
  std::map<double, double> heights;
  for (size_t index = 0; index < all.size(); ++index) {
    PlotSeries& series = all[index];
    if (series.colour.empty()) {
      series.colour = kPlotColours[index % kPlotColours.size()];
    }
    if (series.style == PlotSeries::Style::kBars) {
      for (PlotPoint& point : series.points) {
        point.y = heights[point.x] += point.y;
      }
    }
  }
  return all;
}

std::vector<double> coordinates_of(const std::vector<PlotSeries>& all, double PlotPoint::* which) {
  std::vector<double> values;
  for (const PlotSeries& series : all) {
    for (const PlotPoint& point : series.points) {
      values.push_back(point.*which);
    }
  }
  return values;
}

std::string svg_text(double x, double y, std::string_view anchor, std::string_view escaped,
                     std::string_view attributes = "") {
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\"{}>{}</text>\n", x, y,
                     anchor, attributes, escaped);
}

std::string draw_axes(const Plot& plot, const PlotScale& x, const PlotScale& y) {
  std::string svg;
  std::string grid;
  for (const double tick : x.ticks()) {
    grid += fmt::format("M{:.1f} {}V{}", x(tick), kPlotTop, kPlotBottom);
    svg += svg_text(x(tick), kPlotBottom + 17, "middle", x.label(tick));
  }
  for (const double tick : y.ticks()) {
    grid += fmt::format("M{} {:.1f}H{}", kPlotLeft, y(tick), kPlotRight);
    svg += svg_text(kPlotLeft - 7, y(tick) + 4, "end", y.label(tick));
  }
  svg += fmt::format("<path d=\"{}\" stroke=\"#e2e2e2\"/>\n", grid);
  svg += svg_text(kPlotLeft, 24, "start", escape_markup(plot.title),
                  R"( font-size="14" font-weight="bold")");
  svg += svg_text((kPlotLeft + kPlotRight) / 2, kPlotBottom + 37, "middle",
                  escape_markup(plot.x.title));
  return svg + svg_text(-(kPlotTop + kPlotBottom) / 2, 16, "middle", escape_markup(plot.y.title),
                        " transform=\"rotate(-90)\"");
}

std::string stroke_of(const PlotSeries& series) {
  return fmt::format(R"(fill="none" stroke="{}" stroke-width="2"{})", series.colour,
                     series.style == PlotSeries::Style::kDashed ? " stroke-dasharray=\"6 4\"" : "");
}

std::string draw_bars(const PlotSeries& series, const PlotScale& x, const PlotScale& y) {
  std::string path;
  for (size_t index = 0; index + 1 < series.points.size(); ++index) {
    const PlotPoint& point = series.points[index];
    const double right = x(series.points[index + 1].x);
    const double gap = std::min(1.0, (right - x(point.x)) / 8);
    if (point.y > 0) {
      path += fmt::format("M{:.1f} {}V{:.1f}H{:.1f}V{}z", x(point.x), kPlotBottom,
                          std::min(y(point.y), kPlotBottom - 1), right - gap, kPlotBottom);
    }
  }
  return fmt::format("<path d=\"{}\" fill=\"{}\"/>\n", path, series.colour);
}

std::string draw_line(const Plot& plot, const PlotSeries& series, const PlotScale& x,
                      const PlotScale& y) {
  std::string points;
  std::string dots;
  for (const PlotPoint& point : series.points) {
    if (!can_show(plot.x, point.x) || !can_show(plot.y, point.y)) {
      continue;
    }
    points += fmt::format("{:.1f},{:.1f} ", x(point.x), y(point.y));
    if (series.style == PlotSeries::Style::kMarked) {
      dots += fmt::format("<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"3.5\" fill=\"{}\"/>\n",
                          x(point.x), y(point.y), series.colour);
    }
  }
  return fmt::format("<polyline points=\"{}\" {}/>\n{}", points, stroke_of(series), dots);
}

// Leaves `baseline` at the last row.
std::string draw_legend(const std::vector<PlotSeries>& all, double& baseline) {
  static constexpr double kSampleWidth = 26;
  static constexpr double kLetterWidth = 6.8;
  std::string svg;
  double left = kPlotLeft;
  for (const PlotSeries& series : all) {
    if (series.name.empty()) {
      continue;
    }
    const double width = kSampleWidth + kLetterWidth * static_cast<double>(series.name.size());
    if (left > kPlotLeft && left + width > kPlotWidth) {
      left = kPlotLeft;
      baseline += kLegendRowHeight;
    }
    svg += series.style == PlotSeries::Style::kBars
               ? fmt::format("<path d=\"M{:.1f} {}v-10h20v10z\" fill=\"{}\"/>\n", left, baseline,
                             series.colour)
               : fmt::format("<path d=\"M{:.1f} {}h20\" {}/>\n", left, baseline - 4,
                             stroke_of(series));
    svg += svg_text(left + kSampleWidth, baseline, "start", escape_markup(series.name));
    left += width + 12;
  }
  return svg;
}

}  // namespace

std::string draw_plot(const Plot& plot) {
  const std::vector<PlotSeries> all = stack_bars(plot.series);
  const PlotScale x(plot.x, coordinates_of(all, &PlotPoint::x), kPlotLeft, kPlotRight);
  const PlotScale y(plot.y, coordinates_of(all, &PlotPoint::y), kPlotBottom, kPlotTop);
  std::string body = draw_axes(plot, x, y);
  // Backwards, so that lower bars cover the feet of higher ones.
  for (const PlotSeries& series : std::views::reverse(all)) {
    body += series.style == PlotSeries::Style::kBars ? draw_bars(series, x, y)
                                                     : draw_line(plot, series, x, y);
  }
  double baseline = kLegendTop;
  body += draw_legend(all, baseline);
  return fmt::format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {0} {1}\" width=\"{0}\" "
      "height=\"{1}\" role=\"img\" font-family=\"sans-serif\" font-size=\"12\" fill=\"#222\">\n"
      "<title>{2}</title>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{3}</svg>\n",
      kPlotWidth, baseline + 12, escape_markup(plot.title), body);
}

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    if (std::string_view("&<>\"'").find(character) == std::string_view::npos) {
      escaped += character;
    } else {
      escaped += fmt::format("&#{};", static_cast<int>(character));
    }
  }
  return escaped;
}

}  // namespace tracklfs::cli
