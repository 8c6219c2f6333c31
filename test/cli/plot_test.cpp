#include "cli/plot.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "support/layers.hpp"

namespace tracklfs::test {
namespace {

bool has_text(const std::string& svg, const std::string& text) {
  return svg.find(text) != std::string::npos;
}

TEST(Plot, AxesEndAtRoundNumbersBeyondTheData) {
  const std::string svg =
      draw_plot({.x = {.logarithmic = true}, .series = {{"", {{0.3, 1}, {8, 37}}}}});
  for (const char* tick : {">0.2<", ">0.5<", ">10<", ">0<", ">40<"}) {
    EXPECT_TRUE(has_text(svg, tick)) << tick;
  }
  EXPECT_FALSE(has_text(svg, ">0.1<"));
  EXPECT_FALSE(has_text(svg, ">50<"));
}

TEST(Plot, BarsAreStacked) {
  const PlotSeries bars{"", {{0, 300}, {1, 0}}, PlotSeries::Style::kBars};
  EXPECT_TRUE(has_text(draw_plot({.series = {bars, bars}}), ">600<"));
}

TEST(Plot, WhatCannotBeShownIsLeftOut) {
  for (const bool logarithmic : {false, true}) {
    for (const std::vector<PlotPoint>& points : std::vector<std::vector<PlotPoint>>{
             {}, {{0, 0}}, {{1, 1}}, {{1, NAN}, {INFINITY, 2}, {-1, -1}}}) {
      const PlotAxis axis{.logarithmic = logarithmic};
      const std::string svg = draw_plot({.x = axis, .y = axis, .series = {{"", points}}});
      EXPECT_FALSE(has_text(svg, "nan") || has_text(svg, "inf")) << svg;
    }
  }
}

TEST(Plot, NamesStayText) {
  const std::string name = "<b a='\"'>&";
  const std::string svg = draw_plot({name, {name}, {name}, {{name, {{1, 1}}}}});
  EXPECT_FALSE(has_text(svg, "<b"));
  EXPECT_TRUE(has_text(svg, "&#60;b a=&#39;&#34;&#39;&#62;&#38;"));
}

}  // namespace
}  // namespace tracklfs::test
