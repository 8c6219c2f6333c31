// Anand et al., "Avoiding File System Micromanagement with Range Writes", section 4.4: the drive
// alone. Theirs was an HP C2249A, which is not among the models.
#include <deque>

#include "base/aligned_buffer.hpp"
#include "cli/interrupt.hpp"
#include "papers/experiments.hpp"
#include "sim/blank_drive.hpp"

namespace tracklfs::papers {
namespace {

constexpr std::string_view kRangeDrive = "atlas10k+nocache+range_writes=";
constexpr uint64_t kRangeWrites = 1000;
// The paper's region is "a small block group". These are ext2's smallest and its usual one.
constexpr uint64_t kSmallGroupBytes = 8 * kMiB;
constexpr uint64_t kLargeGroupBytes = 128 * kMiB;
// Like the paper's range of 100 blocks, just longer than a track.
constexpr uint64_t kLongRangeBlocks = 46;

// Each is the mean for one write.
struct RangeOutcome {
  double write_ms = 0;
  double estimates = 0;
};

using RangeOffer = std::function<std::vector<Extent>(Random&)>;

RangeOutcome write_in_ranges(std::string_view scheduler, const RangeOffer& offer) {
  sim::BlankDrive drive(sim::load_model(fmt::format("{}{}", kRangeDrive, scheduler)),
                        kLargeGroupBytes);
  const AlignedBuffer block = AlignedBuffer::zeroed(kBlockBytes);
  Random random(1);
  for (uint64_t count = 0; count < kRangeWrites; ++count) {
    device::IoRequest request = device::IoRequest::write({}, block.bytes());
    const bool offered = drive.device.range_write(request, offer(random), kSectorsPerBlock);
    invariant(offered, "the model has range writes");
    drive.device.check(request);
  }
  cli::fail_if_interrupted();
  return {to_milliseconds(drive.clock.now().time_since_epoch()) / kRangeWrites,
          ratio(drive.device.counters().range_estimates, kRangeWrites)};
}

RangeOffer random_ranges(uint64_t region_bytes, uint64_t count, uint64_t blocks) {
  return [=](Random& random) {
    std::vector<Extent> ranges(count);
    for (Extent& range : ranges) {
      const uint64_t first = random.below(region_bytes / kBlockBytes - blocks + 1);
      range = {{first * kSectorsPerBlock}, blocks * kSectorsPerBlock};
    }
    return ranges;
  };
}

double random_ranges_ms(uint64_t region_bytes, uint64_t count, uint64_t blocks) {
  return write_in_ranges("hierarchical", random_ranges(region_bytes, count, blocks)).write_ms;
}

double range_speed_up(uint64_t region_bytes) {
  return random_ranges_ms(region_bytes, 1, 1) /
         random_ranges_ms(region_bytes, 64, kLongRangeBlocks);
}

// The places are evenly spaced around the first track.
double same_track_ms(uint64_t choices) {
  const uint64_t track = sim::load_model("atlas10k").zones.front().physical_sectors;
  std::vector<Extent> places;
  for (uint64_t index = 0; index < choices; ++index) {
    places.push_back({{index * track / choices}, kSectorsPerBlock});
  }
  return write_in_ranges("expand", [&](Random&) { return places; }).write_ms;
}

// The mean time of a write, with `depth` of them outstanding.
double queued_write_ms(uint64_t depth, bool in_ranges) {
  static constexpr uint64_t kTimedWrites = 500;
  sim::DriveModel model = sim::load_model(fmt::format("{}hierarchical", kRangeDrive));
  model.queue_depth = depth;
  // Or the scheduler, which looks at when a transfer begins, would favour those that take a turn.
  model.zero_latency = false;
  sim::BlankDrive drive(model, kLargeGroupBytes);
  const AlignedBuffer block = AlignedBuffer::zeroed(kBlockBytes);
  Random random(1);
  const RangeOffer offer = random_ranges(kLargeGroupBytes, 8, kLongRangeBlocks);
  std::deque<device::IoRequest> requests;
  // They complete in any order, so the drive's counter tells when there is room for another.
  for (uint64_t begun = 0; begun < kTimedWrites; begun = drive.device.counters().media_accesses) {
    while (requests.size() + 1 < begun + depth) {
      const std::vector<Extent> ranges = offer(random);
      device::IoRequest& request =
          requests.emplace_back(device::IoRequest::write(ranges.front().start, block.bytes()));
      if (in_ranges) {
        drive.device.submit_range_write(request, ranges, kSectorsPerBlock);
      } else {
        drive.device.submit(request);
      }
    }
    drive.clock.sleep_for(std::chrono::microseconds(50));
  }
  const double mean = to_milliseconds(drive.clock.now().time_since_epoch()) / kTimedWrites;
  for (device::IoRequest& request : requests) {
    drive.device.wait(request);
    drive.device.check(request);
  }
  cli::fail_if_interrupted();
  return mean;
}

void add_queue_depths(Findings& findings) {
  cli::Plot plot{"Queued 4 KiB writes within 128 MiB of an emulated Atlas 10K",
                 {"Writes outstanding", true, {2, 8, 64}},
                 {"Time of a write (ms)"},
                 {{.name = "one place"}, {.name = "eight ranges"}}};
  for (const uint64_t depth : {2, 8, 64}) {
    const double plain = queued_write_ms(depth, false);
    const double ranged = queued_write_ms(depth, true);
    findings.figures.push_back({fmt::format("plain-at-depth-{}", depth), {}, plain, "ms"});
    findings.figures.push_back({fmt::format("ranges-at-depth-{}", depth), {}, ranged, "ms"});
    plot.series[0].points.push_back({static_cast<double>(depth), plain});
    plot.series[1].points.push_back({static_cast<double>(depth), ranged});
  }
  findings.charts.push_back({"range-queue-depth", std::move(plot)});
}

cli::Plot range_list_plot() {
  cli::Plot plot{"4 KiB range writes on an emulated Atlas 10K",
                 {"Ranges offered", true, {1, 2, 4, 8, 16, 32, 64}},
                 {"Time of a write (ms)"}};
  for (const uint64_t region : {kLargeGroupBytes, kSmallGroupBytes}) {
    for (const uint64_t blocks : {uint64_t{1}, kLongRangeBlocks}) {
      cli::PlotSeries& line = plot.series.emplace_back();
      line.name = fmt::format("ranges of {} KiB, within {} MiB", blocks * kBlockBytes / kKiB,
                              region / kMiB);
      for (uint64_t count = 1; count <= 64; count *= 2) {
        line.points.push_back(
            {static_cast<double>(count), random_ranges_ms(region, count, blocks)});
      }
    }
  }
  return plot;
}

cli::Plot range_choices_plot() {
  cli::PlotSeries line{"expand-and-cancel"};
  for (uint64_t choices = 1; choices <= 32; choices *= 2) {
    line.points.push_back({static_cast<double>(choices), same_track_ms(choices)});
  }
  return {"Successive 4 KiB writes to one track of an emulated Atlas 10K",
          {"Places offered", true, {1, 2, 4, 8, 16, 32}},
          {"Time of a write (ms)"},
          {line}};
}

}  // namespace

Findings measure_range_writes() {
  const double no_choice = same_track_ms(1);
  const double gain_of_eight = (no_choice - same_track_ms(8)) / (no_choice - same_track_ms(32));
  const RangeOffer offer = random_ranges(kLargeGroupBytes, 8, kLongRangeBlocks);
  const RangeOutcome expanded = write_in_ranges("expand", offer);
  const RangeOutcome hierarchical = write_in_ranges("hierarchical", offer);
  Findings findings{
      {{"speed-up-in-128-mib", 3, range_speed_up(kLargeGroupBytes), "times"},
       {"speed-up-in-8-mib", 3, range_speed_up(kSmallGroupBytes), "times"},
       {"gain-from-eight-choices", std::nullopt, 100 * gain_of_eight, "% of that from 32"},
       {"expand-and-cancel-time", std::nullopt, expanded.write_ms, "ms"},
       {"hierarchical-time", std::nullopt, hierarchical.write_ms, "ms"},
       {"expand-and-cancel-work", std::nullopt, expanded.estimates, "estimates a write"},
       {"hierarchical-work", std::nullopt, hierarchical.estimates, "estimates a write"}},
      {{"range-writes", range_list_plot()}, {"range-choices", range_choices_plot()}}};
  add_queue_depths(findings);
  return findings;
}

}  // namespace tracklfs::papers
