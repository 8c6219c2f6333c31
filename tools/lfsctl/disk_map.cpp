#include "lfsctl/disk_map.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/quantity.hpp"
#include "cli/plot.hpp"
#include "control/segments.hpp"

namespace tracklfs::lfsctl {
namespace {

constexpr uint64_t kMaxCells = 4096;

struct Temperature {
  std::string_view name;  // from temperature_name()
  std::string_view meaning;
  std::string_view colour;
};

// None is red: on this page, that means trouble.
constexpr std::array<Temperature, 8> kPalette{{{"data0", "hot data", "#5aa9dd"},
                                               {"data1", "new data", "#2f7fc1"},
                                               {"data2", "cleaned, young", "#1b548f"},
                                               {"data3", "cleaned, older", "#7b6fc4"},
                                               {"data4", "cleaned, oldest", "#46337e"},
                                               {"stream", "large files", "#009e73"},
                                               {"fast-band", "fast band", "#d9b310"},
                                               {"metadata", "metadata", "#333340"}}};

}  // namespace

DiskMap::DiskMap(uint64_t segment_count)
    : segments_per_cell_(std::max<uint64_t>(1, divide_up(segment_count, kMaxCells))) {}

void DiskMap::add(const lfs::SegmentEntry& segment) {
  if (cells_.empty() ||
      cells_.back().segments[0] + cells_.back().segments[1] == segments_per_cell_) {
    cells_.push_back({.offset = byte_offset(segment.extent().start)});
  }
  Cell& cell = cells_.back();
  cell.bytes += segment.extent().bytes();
  ++cell.segments[segment.is_aligned() ? 1 : 0];
  cell.segment_bytes[segment.is_aligned() ? 1 : 0] += segment.extent().bytes();
  if (segment.is_empty()) {
    ++empty_segments_;
    return;
  }
  const auto temperature =
      std::ranges::find(kPalette, control::temperature_name(segment), &Temperature::name) -
      kPalette.begin();
  const auto band = static_cast<size_t>(segment.utilisation() * kUtilisationBands);
  cell.live_bytes.at(temperature) += segment.live_sectors * kSectorBytes;
  ++histogram_.at(temperature)[std::min(band, kUtilisationBands - 1)];
}

std::string DiskMap::draw_cells() const {
  static constexpr size_t kWidth = 1152;
  static constexpr double kMinFill = 0.08;  // so that nearly empty differs from empty
  const size_t pitch = cells_.size() > 1024 ? 12 : 24;
  const size_t columns = kWidth / pitch;
  const size_t side = pitch - 2;
  std::string html = fmt::format(
      "<p>Each square is {}, in address order: on a disk, from the outer edge inward. It is filled "
      "as far as it is live, in the colour of what it mostly holds. Grey is free.</p>\n"
      "<svg class=\"map\" viewBox=\"0 0 {} {}\" role=\"img\" aria-label=\"Map of the segments\">\n",
      segments_per_cell_ == 1 ? "one segment" : fmt::format("{} segments", segments_per_cell_),
      kWidth, divide_up(cells_.size(), columns) * pitch);
  for (size_t index = 0; index < cells_.size(); ++index) {
    const Cell& cell = cells_[index];
    const uint64_t live = std::reduce(cell.live_bytes.begin(), cell.live_bytes.end());
    const Temperature& most =
        kPalette[std::ranges::max_element(cell.live_bytes) - cell.live_bytes.begin()];
    const double utilisation = ratio(live, cell.bytes);
    const double fill = live == 0 ? 0 : std::max(utilisation, kMinFill) * static_cast<double>(side);
    html += fmt::format(
        "<g transform=\"translate({0} {1})\"><title>{2} at offset {3}: {4}</title>"
        "<path d=\"M0 0h{5}v{5}H0z\" fill=\"#e8e8ec\"/>"
        "<path d=\"M0 {5}h{5}v-{6:.1f}H0z\" fill=\"{7}\"/></g>\n",
        index % columns * pitch, index / columns * pitch, format_size(cell.bytes), cell.offset,
        live == 0 ? "empty" : fmt::format("{:.0f}% live, {}", 100 * utilisation, most.meaning),
        side, fill, most.colour);
  }
  html += "</svg>\n<p class=\"legend\">";
  for (const Temperature& temperature : kPalette) {
    html += fmt::format("<span><i style=\"background:{}\"></i>{}</span> ", temperature.colour,
                        temperature.meaning);
  }
  return html + "</p>\n";
}

std::string DiskMap::draw_histogram() const {
  cli::Plot plot{fmt::format("Segments by utilisation, besides {} empty ones", empty_segments_),
                 {.title = "Live (%)", .ticks = {0, 20, 40, 60, 80, 100}},
                 {.title = "Segments"}};
  for (size_t temperature = 0; temperature < kTemperatures; ++temperature) {
    const auto& bands = histogram_[temperature];
    if (std::ranges::max(bands) == 0) {
      continue;
    }
    cli::PlotSeries series{.name = std::string(kPalette[temperature].meaning),
                           .style = cli::PlotSeries::Style::kBars,
                           .colour = std::string(kPalette[temperature].colour)};
    for (size_t band = 0; band < bands.size(); ++band) {
      series.points.push_back({ratio(100 * band, bands.size()), static_cast<double>(bands[band])});
    }
    series.points.push_back({100, 0});
    plot.series.push_back(std::move(series));
  }
  return cli::draw_plot(plot);
}

std::string DiskMap::draw_lengths() const {
  const bool is_large = !cells_.empty() && cells_.back().offset > 4 * kGiB;
  cli::Plot plot{"Track size along the disk",
                 {.title = is_large ? "Offset (GiB)" : "Offset (MiB)"},
                 {.title = "Segment length (KiB)"}};
  for (const size_t aligned : {1, 0}) {
    cli::PlotSeries series{
        .name = aligned == 1 ? "one track each" : "fixed size, tracks not known",
        .style = aligned == 1 ? cli::PlotSeries::Style::kLine : cli::PlotSeries::Style::kDashed};
    for (const Cell& cell : cells_) {
      if (cell.segments[aligned] > 0) {
        series.points.push_back(
            {ratio(cell.offset, is_large ? kGiB : kMiB),
             ratio(cell.segment_bytes[aligned], cell.segments[aligned] * kKiB)});
      }
    }
    if (!series.points.empty()) {
      plot.series.push_back(std::move(series));
    }
  }
  return cli::draw_plot(plot);
}

}  // namespace tracklfs::lfsctl
