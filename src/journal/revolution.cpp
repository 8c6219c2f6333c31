#include "journal/revolution.hpp"

#include <cmath>
#include <numeric>

#include "journal/spindle.hpp"

namespace tracklfs::journal {
namespace {

using namespace std::chrono_literals;

constexpr size_t kWritesInABatch = 12;
constexpr size_t kMaxRewrites = 120;
constexpr Duration kMaxListeningTime = 3s;
constexpr double kOnBeatAngle = 0.025;

struct Rewrites {
  std::vector<TimePoint> completions;
  std::vector<Duration> times;
  size_t overslept = 0;  // pauses that ended late, as they do when the processors are busy

  void add(WriteTimer& timer, size_t count, Duration longest_pause) {
    for (; count > 0; --count) {
      const TimePoint due =
          timer.clock().now() + from_seconds(timer.random().fraction() * to_seconds(longest_pause));
      timer.clock().sleep_until(due);
      const TimePoint issued = timer.clock().now();
      completions.push_back(timer.write_unit(timer.layout().commits.start));
      times.push_back(completions.back() - issued);
      overslept += issued - due > 500us ? 1 : 0;
    }
  }
};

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

bool are_mostly_equal(const std::vector<Duration>& times) {
  const Duration median = median_timing(times);
  const Duration tolerance = std::clamp<Duration>(median / 25, 150us, 400us);
  const auto is_near = [&](Duration time) { return std::chrono::abs(time - median) < tolerance; };
  return 3 * static_cast<size_t>(std::ranges::count_if(times, is_near)) > 2 * times.size();
}

// The most completions that lie at one angle, if `period` is a revolution.
Beat beat_at(Duration period, std::span<const TimePoint> completions) {
  Beat strongest{period};
  for (const TimePoint anchor : completions) {
    std::vector<TimePoint> hits;
    std::ranges::copy_if(completions, std::back_inserter(hits), [&](TimePoint other) {
      const double turns = to_seconds(other - anchor) / to_seconds(period);
      return std::abs(nearest_angle(turns)) < kOnBeatAngle;
    });
    if (hits.size() > strongest.hits.size()) {
      strongest.hits = std::move(hits);
    }
  }
  return strongest;
}

// Writes that each take several revolutions keep a slower beat, until longer pauses break it.
Beat fundamental_beat(Duration period, std::span<const TimePoint> completions) {
  Beat beat = beat_at(period, completions);
  for (int divisor = 2; period / divisor >= SkipModel::kMinRevolution; ++divisor) {
    Beat quicker = beat_at(period / divisor, completions);
    if (quicker.hits.size() >= beat.hits.size() + completions.size() / 4) {
      beat = std::move(quicker);
    }
  }
  return beat;
}

// Left alone, a drive takes up to a revolution more for one write than for another.
Rhythm judge_beat(WriteTimer& timer, Duration period) {
  static constexpr size_t kWrites = 20;
  Rewrites rewrites;
  rewrites.add(timer, kWrites, period);
  const Beat beat = fundamental_beat(period, rewrites.completions);
  Rhythm rhythm{beat.period, Noise::kNone, std::ranges::min(rewrites.times)};
  const auto delayed = static_cast<size_t>(std::ranges::count_if(
      rewrites.times, [&](Duration time) { return time > rhythm.quickest + beat.period * 9 / 8; }));
  if (delayed > kWrites / 2) {
    rhythm.noise = Noise::kDrowning;
  } else if (delayed > kWrites / 10 || beat.hits.size() < kWrites * 7 / 10) {
    rhythm.noise = Noise::kSome;
  }
  return rhythm;
}

}  // namespace

Rhythm measure_rhythm(WriteTimer& timer, Duration rough) {
  const TimePoint deadline = timer.clock().now() + kMaxListeningTime;
  Rewrites rewrites;
  while (rewrites.times.size() < kMaxRewrites && timer.clock().now() < deadline) {
    rewrites.add(timer, kWritesInABatch, std::min(rough, SkipModel::kMaxRevolution) / 2);
    // A platter would give back the time of each pause. A busy host can hide that, by ending both
    // the pause and the write on its timer's ticks.
    if (are_mostly_equal(rewrites.times) && 4 * rewrites.overslept <= rewrites.times.size()) {
      return {.noise = Noise::kNone, .quickest = std::ranges::min(rewrites.times)};
    }
    // Far more hits than chance would give.
    const Beat beat = strongest_beat(rewrites.completions);
    if (beat.hits.size() >= 8 + rewrites.times.size() / 6) {
      return judge_beat(timer, exact_period(beat));
    }
  }
  return {};
}

bool keeps_beat(WriteTimer& timer, Duration revolution) {
  Rewrites rewrites;
  rewrites.add(timer, kWritesInABatch, revolution / 2);
  const Beat beat = beat_at(revolution, rewrites.completions);
  return beat.hits.size() >= kWritesInABatch * 2 / 3 &&
         std::chrono::abs(exact_period(beat) - revolution) < revolution / 400;
}

Pace measure_pace(WriteTimer& timer) {
  Rewrites rewrites;
  rewrites.add(timer, 3, {});
  for (;;) {
    // Of three, the first may be lucky, but the others each wait for a revolution.
    const Duration three = std::reduce(rewrites.times.end() - 3, rewrites.times.end());
    if (three < SkipModel::kMinRevolution * 3 / 2) {
      return {three / 3, true};
    }
    if (rewrites.times.size() == kWritesInABatch) {
      return {std::nullopt, are_mostly_equal(rewrites.times)};
    }
    rewrites.add(timer, 1, {});
  }
}

}  // namespace tracklfs::journal
