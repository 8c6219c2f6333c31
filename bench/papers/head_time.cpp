// Schindler et al., "Track-aligned Extents", section 5.2: the drive alone, with no file system.
#include <cmath>
#include <deque>

#include "base/aligned_buffer.hpp"
#include "papers/experiments.hpp"
#include "sim/blank_drive.hpp"

namespace tracklfs::papers {
namespace {

struct HeadWorkload {
  device::IoRequest::Kind kind = device::IoRequest::Kind::kRead;
  bool aligned = false;
  size_t outstanding = 1;  // the paper's "onereq" and "tworeq"
  double tracks = 1;       // the size of a request
};

// From one completion to the next, in ms.
struct HeadTime {
  double mean = 0;
  double deviation = 0;
};

HeadTime head_time_on(const sim::DriveModel& model, const HeadWorkload& workload) {
  static constexpr size_t kRequests = 5000;
  const sim::Zone& zone = model.zones.front();
  const uint64_t longest = zone.physical_sectors * model.physical_sector_bytes / kSectorBytes;
  const auto request_sectors = [&](uint64_t track) {
    return static_cast<uint64_t>(workload.tracks * static_cast<double>(track));
  };
  const uint64_t places = zone.cylinders * model.surfaces * longest - request_sectors(longest);
  sim::BlankDrive drive(model);
  AlignedBuffer buffer(longest * kSectorBytes);
  Random random(1);
  std::deque<device::IoRequest> in_flight;
  double squares = 0;
  for (size_t issued = 0; issued < kRequests || !in_flight.empty(); in_flight.pop_front()) {
    const TimePoint previous = drive.clock.now();
    for (; issued < kRequests && in_flight.size() < workload.outstanding; ++issued) {
      const Sector place{random.below(places)};
      const Extent track = drive.device.track_at(place).value();
      drive.device.submit(in_flight.emplace_back(
          device::IoRequest{workload.kind, workload.aligned ? track.start : place,
                            buffer.bytes().first(request_sectors(track.sectors) * kSectorBytes)}));
    }
    drive.device.wait(in_flight.front());
    drive.device.check(in_flight.front());
    squares += std::pow(to_milliseconds(drive.clock.now() - previous), 2);
  }
  const double mean = to_milliseconds(drive.clock.now().time_since_epoch()) / kRequests;
  return {mean, std::sqrt(squares / kRequests - mean * mean)};
}

double head_time_ms(const HeadWorkload& workload) {
  return head_time_on(sim::load_model("atlas10k2+nocache"), workload).mean;
}

// As in the paper's figure 8, the bus takes no time.
double read_deviation_ms(bool aligned) {
  sim::DriveModel model = sim::load_model("atlas10k2");
  model.bus_bytes_per_second = 1e15;
  return head_time_on(model, {.aligned = aligned}).deviation;
}

double saving_without_zero_latency(std::string_view drive) {
  sim::DriveModel model = sim::load_model(drive);
  model.zero_latency = false;
  return percent_less(head_time_on(model, {.aligned = true}).mean,
                      head_time_on(model, {.aligned = false}).mean);
}

cli::Plot head_time_plot() {
  cli::Plot plot{"Random reads in the first zone of an emulated Atlas 10K II",
                 {"Request size (% of a track)"},
                 {"Head time (ms)"}};
  for (const size_t outstanding : {1, 2}) {
    for (const bool aligned : {false, true}) {
      cli::PlotSeries& line = plot.series.emplace_back();
      line.name = fmt::format("{}, {}", aligned ? "track-aligned" : "unaligned",
                              outstanding == 1 ? "one request at a time" : "the next one queued");
      for (int percent = 10; percent <= 100; percent += 10) {
        const HeadWorkload reads{device::IoRequest::Kind::kRead, aligned, outstanding,
                                 percent / 100.0};
        line.points.push_back({static_cast<double>(percent), head_time_ms(reads)});
      }
    }
  }
  return plot;
}

}  // namespace

Findings measure_head_time() {
  using enum device::IoRequest::Kind;
  const double aligned_read = head_time_ms({kRead, true, 1});
  const double queued_read = head_time_ms({kRead, true, 2});
  return {
      {{"aligned-write", 10.0, head_time_ms({kWrite, true, 1}), "ms"},
       {"unaligned-write", 13.9, head_time_ms({kWrite, false, 1}), "ms"},
       {"queued-aligned-write", 10.2, head_time_ms({kWrite, true, 2}), "ms"},
       {"queued-unaligned-write", 13.8, head_time_ms({kWrite, false, 2}), "ms"},
       {"queued-aligned-read", 8.3, queued_read, "ms"},
       {"read-saving", 18, percent_less(aligned_read, head_time_ms({kRead, false, 1})), "%"},
       {"queued-read-saving", 32, percent_less(queued_read, head_time_ms({kRead, false, 2})), "%"},
       {"aligned-deviation", 0.4, read_deviation_ms(true), "ms"},
       {"unaligned-deviation", 1.5, read_deviation_ms(false), "ms"},
       {"saving-without-zero-latency", {}, saving_without_zero_latency("atlas10k2"), "%"},
       {"saving-on-cheetah", 8, saving_without_zero_latency("cheetah15k5"), "%"},
       {"saving-on-x300", {}, saving_without_zero_latency("x300"), "%"}},
      {{"head-time", head_time_plot()}}};
}

}  // namespace tracklfs::papers
