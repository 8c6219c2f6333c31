#include "journal/revolution.hpp"

#include <cmath>

#include "base/random.hpp"
#include "journal/spindle.hpp"

namespace tracklfs::journal {
namespace {

constexpr size_t kWritesInABatch = 12;
constexpr size_t kMaxRewrites = 120;
constexpr double kOnBeatAngle = 0.025;

// Completions that lie whole periods apart.
struct Beat {
  Duration period{};
  std::vector<TimePoint> hits;
};

// Starts from the period between the first two completions, and refines it with each hit.
Beat follow_beat(std::span<const TimePoint> completions) {
  Beat beat{completions[1] - completions[0], {completions[0]}};
  if (beat.period < SkipModel::kMinRevolution || beat.period > SkipModel::kMaxRevolution) {
    return {};
  }
  for (const TimePoint completion : completions.subspan(1)) {
    const double turns = ratio((completion - beat.hits.back()).count(), beat.period.count());
    if (turns > 0.5 && std::abs(nearest_angle(turns)) < kOnBeatAngle) {
      const Duration span = completion - beat.hits.front();
      beat.period = span / std::llround(ratio(span.count(), beat.period.count()));
      beat.hits.push_back(completion);
    }
  }
  return beat;
}

Beat strongest_beat(std::span<const TimePoint> completions) {
  std::vector<Duration> intervals;
  for (size_t index = 1; index < completions.size(); ++index) {
    intervals.push_back(completions[index] - completions[index - 1]);
  }
  // Half a revolution would fit just as well.
  const Duration shortest = median_timing(intervals) * 2 / 3;
  Beat strongest;
  for (size_t first = 0; first + 1 < completions.size(); ++first) {
    Beat beat = follow_beat(completions.subspan(first));
    if (beat.period > shortest && beat.hits.size() > strongest.hits.size()) {
      strongest = std::move(beat);
    }
  }
  return strongest;
}

// From every pair of hits that lie far apart.
Duration exact_period(const Beat& beat) {
  const size_t half = beat.hits.size() / 2;
  std::vector<Duration> estimates;
  for (size_t first = 0; first < half; ++first) {
    for (size_t second = first + half; second < beat.hits.size(); ++second) {
      const Duration span = beat.hits[second] - beat.hits[first];
      estimates.push_back(span / std::max<int64_t>(1, (span + beat.period / 2) / beat.period));
    }
  }
  return median_timing(estimates);
}

// So it is behind a cache. A platter would give back the time of each pause.
bool are_mostly_equal(const std::vector<Duration>& times) {
  const Duration median = median_timing(times);
  const auto is_near = [&](Duration time) { return std::chrono::abs(time - median) < median / 25; };
  return 3 * static_cast<size_t>(std::ranges::count_if(times, is_near)) > 2 * times.size();
}

}  // namespace

Duration measure_revolution(WriteTimer& timer, Duration rough) {
  Random random(1);
  std::vector<TimePoint> completions;
  std::vector<Duration> times;
  while (completions.size() < kMaxRewrites) {
    for (size_t count = 0; count < kWritesInABatch; ++count) {
      timer.clock().sleep_for(Duration(random.below(rough.count() / 2)));
      const TimePoint issued = timer.clock().now();
      completions.push_back(timer.write_unit(timer.layout().commits.start));
      times.push_back(completions.back() - issued);
    }
    if (are_mostly_equal(times)) {
      break;
    }
    // Far more hits than chance would give.
    const Beat beat = strongest_beat(completions);
    if (beat.hits.size() >= 8 + completions.size() / 6) {
      return exact_period(beat);
    }
  }
  return {};
}

}  // namespace tracklfs::journal
