// Qian, Meyers and Wang's track-aligned RAID-5, figures 8 to 10. Like the paper, it has two
// conventional arrays to compare with: one with Linux's read-ahead, and one that reads a whole
// stripe ahead. All three carry this file system, so only the layout and the read-ahead differ.
#include "papers/array_bench.hpp"
#include "papers/experiments.hpp"

namespace tracklfs::papers {
namespace {

constexpr uint64_t kArrayFileBytes = 256 * kMiB;
constexpr uint64_t kLinuxReadAheadBytes = 128 * kKiB;
constexpr uint64_t kLearningCommits = 1000;
constexpr uint64_t kArrayCommits = 10'000;
constexpr uint64_t kStreamedFileBytes = kGiB;
constexpr uint64_t kMostPacedStreams = 384;

struct ArrayReads {
  double sequential = 0;
  double interleaved = 0;
  double scattered = 0;
};

// The memory is as in the paper.
ArrayReads measure_array_reads(ArrayBench& bench, uint64_t read_ahead_cap_bytes) {
  const auto speed = [&](uint64_t readers, uint64_t cache_bytes) {
    return bench.read_in_turn(
        readers, {.cache_bytes = cache_bytes, .read_ahead_cap_bytes = read_ahead_cap_bytes});
  };
  return {speed(1, 128 * kMiB), speed(2, 128 * kMiB), speed(32, 2 * kGiB)};
}

cli::PlotSeries start_up_times(std::string name, ArrayBench& bench, uint64_t read_ahead_cap_bytes) {
  cli::PlotSeries line{.name = std::move(name), .style = cli::PlotSeries::Style::kLine};
  for (const Duration latency : bench.start_streams(
           kMostPacedStreams,
           {.cache_bytes = 2 * kGiB, .read_ahead_cap_bytes = read_ahead_cap_bytes})) {
    line.points.push_back({static_cast<double>(line.points.size() + 1), to_milliseconds(latency)});
  }
  return line;
}

void add_paced_streams(Findings& findings) {
  ArrayBench aligned(Striping::kTracks);
  ArrayBench fixed(Striping::kFixedChunks);
  aligned.write_files(kStreamedFileBytes);
  fixed.write_files(kStreamedFileBytes);
  const cli::PlotSeries ours = start_up_times("track-aligned", aligned, UINT64_MAX);
  const cli::PlotSeries conventional = start_up_times("conventional", fixed, kLinuxReadAheadBytes);
  const cli::PlotSeries prefetching = start_up_times("equal read-ahead", fixed, UINT64_MAX);
  const auto streams = static_cast<double>(ours.points.size());
  // Of the streams that all three admit.
  const size_t common =
      std::min({ours.points.size(), conventional.points.size(), prefetching.points.size()});
  const auto mean_ms = [&](const cli::PlotSeries& line) {
    double total = 0;
    for (const cli::PlotPoint& point : std::span(line.points).first(common)) {
      total += point.y;
    }
    return ratio(total, common);
  };
  findings.figures.insert(
      findings.figures.end(),
      {{"streams", {}, streams, "streams"},
       {"streams-scaling", 3.3, ratio(streams, conventional.points.size()), "times"},
       {"streams-vs-prefetch", {}, ratio(streams, prefetching.points.size()), "times"},
       {"start-up", {}, mean_ms(ours), "ms"},
       {"start-up-conventional", {}, mean_ms(conventional), "ms"},
       {"start-up-with-prefetch", {}, mean_ms(prefetching), "ms"}});
  findings.charts.push_back({"stream-start-up",
                             {"Streams of 500 kB/s from five emulated Atlas 10K IIs",
                              {"Streams"},
                              {"Start-up latency (ms)"},
                              {ours, conventional, prefetching}}});
}

}  // namespace

Findings measure_raid() {
  ArrayBench single(Striping::kNone);
  ArrayBench aligned(Striping::kTracks);
  ArrayBench fixed(Striping::kFixedChunks);
  const uint64_t read_before = aligned.bytes_read_from_drives();
  const double write_speed = aligned.write_files(kArrayFileBytes);
  const auto read_in_writing = static_cast<double>(aligned.bytes_read_from_drives() - read_before);
  fixed.write_files(kArrayFileBytes);

  const ArrayReads ours = measure_array_reads(aligned, UINT64_MAX);
  const ArrayReads conventional = measure_array_reads(fixed, kLinuxReadAheadBytes);
  const ArrayReads prefetching = measure_array_reads(fixed, UINT64_MAX);
  const double write_ratio = write_speed / single.write_files(kArrayFileBytes);
  const double first_commits_ratio = to_seconds(aligned.time_commits(kLearningCommits)) /
                                     to_seconds(single.time_commits(kLearningCommits));
  const double commit_ms = to_milliseconds(aligned.time_commits(kArrayCommits));
  const double commit_ratio = commit_ms / to_milliseconds(single.time_commits(kArrayCommits));
  Findings findings{{
      {"sequential-read", {}, ours.sequential / 1e6, "MB/s"},
      {"sequential-read-gain", 57, percent_more(ours.sequential, conventional.sequential), "%"},
      {"sequential-read-vs-prefetch", {}, ours.sequential / prefetching.sequential, "times"},
      {"interleaved-read", {}, ours.interleaved / 1e6, "MB/s"},
      {"interleaved-read-speedup", 3, ours.interleaved / conventional.interleaved, "times"},
      {"interleaved-read-vs-prefetch", {}, ours.interleaved / prefetching.interleaved, "times"},
      {"scattered-read", {}, ours.scattered / 1e6, "MB/s"},
      {"scattered-read-speedup", {}, ours.scattered / conventional.scattered, "times"},
      {"scattered-read-vs-prefetch", {}, ours.scattered / prefetching.scattered, "times"},
      {"write", {}, write_speed / 1e6, "MB/s"},
      {"write-vs-one-drive", {}, write_ratio, "times"},
      {"read-while-writing", {}, read_in_writing, "bytes"},
      {"commit", {}, commit_ms, "ms"},
      {"commit-vs-one-drive", {}, commit_ratio, "times"},
      {"first-commits-vs-one-drive", {}, first_commits_ratio, "times"},
      {"capacity-lost", {}, 100 * aligned.lost_share(), "%"},
      {"rebuild", {}, aligned.rebuild_first_member() / 1e6, "MB/s"},
  }};
  add_paced_streams(findings);
  return findings;
}

}  // namespace tracklfs::papers
