// Schindler et al., "Track-aligned Extents", figure 10. The paper multiplied another paper's write
// costs by its drive's inefficiency; here a running file system gives both.
#include <algorithm>
#include <array>

#include "papers/experiments.hpp"
#include "papers/steady_state.hpp"

namespace tracklfs::papers {
namespace {

constexpr double kAtlasTrackBytes = 528 * kSectorBytes;
constexpr std::array kTracksPerSegment{0.25, 0.5, 1.0, 2.0, 4.0, 8.0};
constexpr size_t kOneTrack = 2;
constexpr auto kClassicSizes = std::span(kTracksPerSegment).subspan<kOneTrack>();

// A block more, so that they cross the tracks' boundaries at every possible place.
uint64_t unaligned_bytes(double tracks) {
  return static_cast<uint64_t>(tracks * kAtlasTrackBytes) + kBlockBytes;
}

std::vector<cleaner::WriteCost> aligned_costs(const TestbedOptions& testbed) {
  std::vector<SteadyRun> runs(kTracksPerSegment.size(), {testbed});
  for (size_t index = 0; index < runs.size(); ++index) {
    runs[index].testbed.segment_tracks = kTracksPerSegment[index];
  }
  return steady_costs(runs);
}

std::vector<cleaner::WriteCost> unaligned_costs(const TestbedOptions& testbed,
                                                std::span<const double> sizes) {
  std::vector<SteadyRun> runs(sizes.size(), {testbed});
  for (size_t index = 0; index < runs.size(); ++index) {
    runs[index].testbed.segment_bytes = unaligned_bytes(sizes[index]);
  }
  return steady_costs(runs);
}

// With the positioning time and the bandwidth that the paper gives.
double matthews_inefficiency(double segment_bytes) {
  return 5.2e-3 * 40e6 / segment_bytes + 1;
}

cli::Plot segment_size_plot(std::span<const cleaner::WriteCost> aligned,
                            std::span<const cleaner::WriteCost> unaligned,
                            std::span<const cleaner::WriteCost> classic) {
  cli::Plot plot{
      "90/10 overwrites, 80% full, on an emulated Atlas 10K II",
      {.title = "Segment size (KiB; a track is 264)", .logarithmic = true},
      {.title = "Overall write cost"},
      {{.name = "track-aligned"},
       {.name = "unaligned"},
       {.name = "unaligned, by Matthews's formula", .style = cli::PlotSeries::Style::kDashed},
       {.name = "classic: unaligned, Sprite's cleaner, two heads"}}};
  for (size_t index = 0; index < kTracksPerSegment.size(); ++index) {
    const double bytes = kTracksPerSegment[index] * kAtlasTrackBytes;
    const double kib = bytes / kKiB;
    plot.x.ticks.push_back(kib);
    plot.series[0].points.push_back({kib, aligned[index].overall_write_cost});
    plot.series[1].points.push_back({kib, unaligned[index].overall_write_cost});
    plot.series[2].points.push_back(
        {kib, unaligned[index].write_cost * matthews_inefficiency(bytes)});
    if (index >= kOneTrack) {
      plot.series[3].points.push_back({kib, classic[index - kOneTrack].overall_write_cost});
    }
  }
  return plot;
}

}  // namespace

Findings measure_segment_size(uint64_t volume_bytes) {
  TestbedOptions testbed = atlas_testbed(volume_bytes);
  const std::vector<cleaner::WriteCost> aligned = aligned_costs(testbed);
  const std::vector<cleaner::WriteCost> unaligned = unaligned_costs(testbed, kTracksPerSegment);
  // Like Sprite LFS, it keeps survivors apart from new data.
  testbed.cleaner = {.policy = "sprite", .heads = 2};
  const std::vector<cleaner::WriteCost> classic = unaligned_costs(testbed, kClassicSizes);

  const double ours = aligned[kOneTrack].overall_write_cost;
  const double crossing = unaligned[kOneTrack].overall_write_cost;
  const auto cheapest = [](const std::vector<cleaner::WriteCost>& costs) {
    return std::ranges::min_element(costs, {}, &cleaner::WriteCost::overall_write_cost);
  };
  const auto best_aligned = cheapest(aligned);
  const auto best_unaligned = cheapest(unaligned);
  const auto best = cheapest(classic);
  const uint64_t best_bytes = unaligned_bytes(kClassicSizes[best - classic.begin()]);
  return {{{"aligned-inefficiency", {}, aligned[kOneTrack].transfer_inefficiency, "times"},
           {"unaligned-inefficiency", {}, unaligned[kOneTrack].transfer_inefficiency, "times"},
           {"aligned-overall-cost", {}, ours, "times"},
           {"unaligned-overall-cost", {}, crossing, "times"},
           {"unaligned-over-aligned", {}, crossing / ours, "times"},
           // At one size the write cost cancels, and leaves the paper's 10.0 ms against 13.9.
           {"saving-from-alignment", 28, percent_less(ours, crossing), "%"},
           {"best-aligned-segment", 1, kTracksPerSegment[best_aligned - aligned.begin()], "tracks"},
           {"best-aligned-cost", {}, best_aligned->overall_write_cost, "times"},
           {"best-unaligned-segment",
            {},
            kTracksPerSegment[best_unaligned - unaligned.begin()],
            "tracks"},
           {"best-unaligned-cost", {}, best_unaligned->overall_write_cost, "times"},
           {"saving-over-best-unaligned",
            {},
            percent_less(ours, best_unaligned->overall_write_cost),
            "%"},
           {"classic-best-segment", {}, ratio(best_bytes, kKiB), "KiB"},
           {"classic-overall-cost", {}, best->overall_write_cost, "times"},
           {"saving-over-classic", {}, percent_less(ours, best->overall_write_cost), "%"}},
          {{"segment-size", segment_size_plot(aligned, unaligned, classic)}}};
}

}  // namespace tracklfs::papers
