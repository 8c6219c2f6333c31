// Schindler et al., "Track-aligned Extents", section 5.2: the drive alone, with no file system.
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

// The mean time from one completion to the next.
double head_time_ms(const HeadWorkload& workload) {
  static constexpr size_t kRequests = 5000;
  const sim::DriveModel model = sim::load_model("atlas10k2+nocache");
  const sim::Zone& zone = model.zones.front();
  const uint64_t track = zone.physical_sectors;
  const auto sectors = static_cast<uint64_t>(workload.tracks * static_cast<double>(track));
  sim::BlankDrive drive(model);
  AlignedBuffer buffer(sectors * kSectorBytes);
  Random random(1);
  std::deque<device::IoRequest> in_flight;
  for (size_t issued = 0; issued < kRequests || !in_flight.empty(); in_flight.pop_front()) {
    for (; issued < kRequests && in_flight.size() < workload.outstanding; ++issued) {
      const uint64_t place = random.below(zone.cylinders * model.surfaces * track - sectors);
      const Sector start{workload.aligned ? round_down(place, track) : place};
      drive.device.submit(
          in_flight.emplace_back(device::IoRequest{workload.kind, start, buffer.bytes()}));
    }
    drive.device.wait(in_flight.front());
    drive.device.check(in_flight.front());
  }
  return to_milliseconds(drive.clock.now().time_since_epoch()) / kRequests;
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
       {"queued-read-saving", 32, percent_less(queued_read, head_time_ms({kRead, false, 2})), "%"}},
      {{"head-time", head_time_plot()}}};
}

}  // namespace tracklfs::papers
