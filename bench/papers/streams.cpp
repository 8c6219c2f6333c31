// Schindler et al., "Track-aligned Extents", section 5.4.1: the drive alone. In each round, every
// stream needs a track's worth from a random place in the first zone.
#include <algorithm>
#include <deque>

#include "base/aligned_buffer.hpp"
#include "base/error.hpp"
#include "cli/interrupt.hpp"
#include "papers/experiments.hpp"
#include "sim/blank_drive.hpp"

namespace tracklfs::papers {
namespace {

constexpr Duration kRoundTime = std::chrono::milliseconds(500);
constexpr uint64_t kStreamsAtMediaRate = 80;
// The paper meets 99.99% of the deadlines.
constexpr uint64_t kRoundsPerLateOne = 10'000;
constexpr uint64_t kVideoBytesPerRound = 250'000;
constexpr uint64_t kLongestRound = 32;  // in those of kRoundTime
// A new stream waits a round for each of the paper's ten disks, and one more.
constexpr double kRoundsToStart = 11;
constexpr uint64_t kStreamsAtStart = 70;

class VideoServer {
 public:
  explicit VideoServer(bool aligned) : aligned_(aligned) {}

  uint64_t max_streams(uint64_t rounds) {
    uint64_t streams = kStreamsAtMediaRate;
    while (streams > 0 && !keeps_time(streams, track_sectors_, kRoundTime, rounds)) {
      --streams;
    }
    return streams;
  }

  // With the shortest rounds that serve so many. Longer ones have larger requests.
  double start_up_seconds(uint64_t streams, uint64_t rounds) {
    for (uint64_t length = 1; length <= kLongestRound; ++length) {
      const uint64_t needed = divide_up(length * kVideoBytesPerRound, kSectorBytes);
      const Duration round_time = kRoundTime * static_cast<int64_t>(length);
      if (keeps_time(streams, aligned_ ? round_up(needed, track_sectors_) : needed, round_time,
                     rounds)) {
        return kRoundsToStart * to_seconds(round_time);
      }
    }
    fail(ERANGE, "no round is long enough for {} streams", streams);
  }

 private:
  bool keeps_time(uint64_t streams, uint64_t sectors, Duration round_time, uint64_t rounds) {
    uint64_t late = 0;
    for (uint64_t round = 0; round < rounds; ++round) {
      cli::fail_if_interrupted();
      if (serve_round(streams, sectors) > round_time && ++late > rounds / kRoundsPerLateOne) {
        return false;
      }
    }
    return true;
  }

  // In order of address, with the next request always queued.
  Duration serve_round(uint64_t streams, uint64_t sectors) {
    const MutableBytes bytes = buffer_.bytes().first(sectors * kSectorBytes);
    std::vector<Sector> places(streams);
    for (Sector& place : places) {
      const uint64_t sector = random_.below(zone_sectors_ - sectors);
      place = {aligned_ ? round_down(sector, track_sectors_) : sector};
    }
    std::ranges::sort(places);

    const TimePoint began = drive_.clock.now();
    std::deque<device::IoRequest> in_flight;
    for (size_t sent = 0; sent < streams || !in_flight.empty(); in_flight.pop_front()) {
      for (; sent < streams && in_flight.size() < 2; ++sent) {
        drive_.device.submit(in_flight.emplace_back(device::IoRequest::read(places[sent], bytes)));
      }
      drive_.device.wait(in_flight.front());
      drive_.device.check(in_flight.front());
    }
    return drive_.clock.now() - began;
  }

  const bool aligned_;
  const sim::DriveModel model_ = sim::load_model("atlas10k2");
  const uint64_t track_sectors_ = model_.zones.front().physical_sectors;
  const uint64_t zone_sectors_ = model_.zones.front().cylinders * model_.surfaces * track_sectors_;
  sim::BlankDrive drive_{model_};
  AlignedBuffer buffer_{kLongestRound * track_sectors_ * kSectorBytes};
  Random random_{1};
};

}  // namespace

Findings measure_streams(uint64_t rounds) {
  const auto aligned = static_cast<double>(VideoServer(true).max_streams(rounds));
  const auto unaligned = static_cast<double>(VideoServer(false).max_streams(rounds));
  const double aligned_start = VideoServer(true).start_up_seconds(kStreamsAtStart, rounds);
  const double unaligned_start = VideoServer(false).start_up_seconds(kStreamsAtStart, rounds);
  return {{{"aligned", 70, aligned, "streams"},
           {"unaligned", 45, unaligned, "streams"},
           {"gain", 56, percent_more(aligned, unaligned), "%"},
           {"aligned-start-up", 5.5, aligned_start, "s"},
           {"unaligned-start-up", {}, unaligned_start, "s"},
           {"start-up-ratio", 4, unaligned_start / aligned_start, "times"}}};
}

}  // namespace tracklfs::papers
