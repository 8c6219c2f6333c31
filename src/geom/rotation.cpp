#include "geom/rotation.hpp"

namespace tracklfs::geom {
namespace {

using namespace std::chrono_literals;

constexpr double kMinPeriodSeconds = 60.0 / 18'000;
constexpr double kMaxPeriodSeconds = 60.0 / 3'500;
// A timing within this share of a revolution agrees with a period.
constexpr double kAgreement = 0.04;
constexpr size_t kGapsWanted = 24;
constexpr size_t kMinGaps = 12;
constexpr uint64_t kBeyondReadAhead = 16 * kMiB / kSectorBytes;
// Leaves time to reject a device within a second.
constexpr Duration kSamplingTime = 650ms;

// Seconds between completions of neighbouring sectors: whole revolutions, less one sector.
using Gaps = std::vector<double>;

struct ScatteredReads {
  std::vector<Duration> times;  // from the quickest to the slowest
  bool mostly_blank = false;

  bool vary() const { return times.back() - times.front() > 2ms; }
};

ScatteredReads read_here_and_there(TimedReader& reader) {
  ScatteredReads reads{std::vector<Duration>(9)};
  size_t blank = 0;
  for (Duration& time : reads.times) {
    const TimedReader::Reading reading =
        reader.read(Sector{reader.random_sectors(reader.end().value)});
    time = reading.service;
    blank += reading.blank ? 1 : 0;
  }
  std::ranges::sort(reads.times);
  reads.mostly_blank = blank > reads.times.size() / 2;
  return reads;
}

void learn_cache_time(TimedReader& reader) {
  static constexpr Duration kSlowestCache = 1500us;
  std::vector<Duration> times;
  reader.read(Sector{0});
  while (times.size() < 9) {
    times.push_back(reader.read(Sector{0}).service);
  }
  const Duration typical = median_of(times);
  reader.set_cache_time(typical < kSlowestCache ? typical * 3 / 2 + 130us : 0us);
}

// Going backwards evades read-ahead. The pauses tell rotation from a latency that is just steady.
Gaps sample_gaps(TimedReader& reader, Sector from, bool displace_cache, TimePoint deadline) {
  Gaps gaps;
  std::optional<TimePoint> last;
  for (size_t step = 0; step <= kGapsWanted && reader.clock().now() < deadline; ++step) {
    const Sector sector = from - step * reader.unit();
    std::optional<TimePoint> completed;
    if (displace_cache) {
      completed = reader.read_medium(sector);
    } else if (const TimedReader::Reading reading = reader.read(sector); !reading.cached) {
      completed = reading.completed;
    }
    if (last && completed) {
      gaps.push_back(to_seconds(*completed - *last));
    }
    last = completed;
    reader.clock().sleep_for(
        from_milliseconds(reader.random().fraction() * (displace_cache ? 100 : 11)));
  }
  return gaps;
}

Gaps agreeing_gaps(const Gaps& gaps, double period) {
  Gaps agreeing;
  std::ranges::copy_if(gaps, std::back_inserter(agreeing), [&](double gap) {
    return gap > period / 2 && std::abs(off_whole(gap / period)) < kAgreement;
  });
  return agreeing;
}

double agreement_score(const Gaps& gaps, double period) {
  double score = 0;
  for (const double gap : gaps) {
    score += std::max(0.0, 1 - std::pow(off_whole(gap / period) / kAgreement, 2));
  }
  return score;
}

// The period near `rough` that the gaps give, once each is lengthened by `shortfall`.
double polished_period(const Gaps& gaps, double rough, double shortfall) {
  std::vector<double> periods;
  for (const double gap : gaps) {
    periods.push_back((gap + shortfall) / std::round(gap / rough));
  }
  return median_of(periods);
}

std::optional<double> fitting_period(const Gaps& gaps) {
  if (gaps.size() < kMinGaps) {
    return std::nullopt;
  }
  const double step = kAgreement / 8 * kMinPeriodSeconds / std::max(median_of(gaps), 0.01);
  double best = kMaxPeriodSeconds;
  double best_score = 0;
  for (double period = best; period > kMinPeriodSeconds; period *= 1 - step) {
    if (const double score = agreement_score(gaps, period); score > best_score) {
      best = period;
      best_score = score;
    }
  }
  // A fraction of the true period fits as well as the period does.
  const size_t agreeing = agreeing_gaps(gaps, best).size();
  for (int multiple = 5; multiple > 1; --multiple) {
    if (agreeing_gaps(gaps, best * multiple).size() * 10 >= agreeing * 9) {
      best *= multiple;
      break;
    }
  }
  const bool fits = agreeing * 2 > gaps.size() && best <= kMaxPeriodSeconds;
  return fits ? std::optional(best) : std::nullopt;
}

// The share of a revolution, from -0.1 to 0.9, from one sector to another `distance` after it.
double angle_across(TimedReader& reader, const Rotation& rotation, Sector first,
                    uint64_t distance) {
  const TimePoint later = reader.read_medium(first + distance);
  return off_whole(rotation.turns(reader.read_medium(first), later) - 0.4) + 0.4;
}

std::optional<Rotation> rotation_by_timing(TimedReader& reader, const ScatteredReads& scattered) {
  // The slowest read may have had to wake the drive, which can take seconds.
  const TimePoint deadline = reader.clock().now() + kSamplingTime -
                             median_of(scattered.times) * std::ssize(scattered.times);
  learn_cache_time(reader);
  const Sector place{round_down(std::min(reader.end().value / 8, uint64_t{20'011}), reader.unit())};
  Gaps gaps = sample_gaps(reader, place, false, deadline);
  const bool caches_backwards = gaps.size() < kGapsWanted / 4 && reader.clock().now() < deadline;
  if (caches_backwards && scattered.vary()) {
    gaps = sample_gaps(reader, place, true, TimePoint::max());
  }
  const std::optional<double> period = fitting_period(gaps);
  if (!period) {
    return std::nullopt;
  }
  const Gaps agreeing = agreeing_gaps(gaps, *period);
  // A track boundary among the sectors explains one stray gap.
  Rotation rotation{from_seconds(polished_period(agreeing, *period, 0)), 0,
                    agreeing.size() + 1 < gaps.size()};
  // A timer's ticks also give completions a period, but addresses do not move them.
  const std::optional<uint64_t> sectors =
      sectors_per_revolution(reader, rotation, place + kBeyondReadAhead);
  if (!sectors) {
    return std::nullopt;
  }
  rotation.track_sectors = *sectors;
  reader.set_media_rate(ratio(*sectors, *period));
  rotation.period =
      from_seconds(polished_period(agreeing, *period, *period * ratio(reader.unit(), *sectors)));
  return rotation;
}

}  // namespace

RotationSearch find_rotation(TimedReader& reader) {
  static constexpr uint64_t kSmallestDevice = 2 * kMiB;
  if (byte_offset(reader.end()) < kSmallestDevice) {
    return {.doubt = Doubt::kCached};
  }
  const ScatteredReads scattered = read_here_and_there(reader);
  if (median_of(scattered.times) < 1ms) {
    return {.doubt = scattered.mostly_blank ? Doubt::kBlank : Doubt::kNone};
  }
  try {
    const std::optional<Rotation> found = rotation_by_timing(reader, scattered);
    return {found, !found && scattered.vary() ? Doubt::kNoisy : Doubt::kNone};
  } catch (const Error& error) {
    if (error.code() != ENOTSUP) {
      throw;
    }
    return {.doubt = Doubt::kCached};
  }
}

// Reads one sector again and again. The median over all pairs bears a few late completions.
void refine_period(TimedReader& reader, Rotation& rotation) {
  static constexpr int kMinRevolutions = 12;
  static constexpr size_t kReadings = 7;
  reader.gauge_cache();
  const Sector place{reader.random_sectors(rotation.track_sectors)};
  std::vector<TimePoint> times{reader.read_medium(place)};
  std::vector<double> revolutions{0};
  std::vector<Duration> periods;
  while (times.size() < kReadings) {
    reader.forget({place, reader.unit()});
    reader.clock().sleep_until(times.back() + kMinRevolutions * rotation.period);
    const TimePoint time = reader.read_medium(place);
    const double count = revolutions.back() + std::round(rotation.turns(times.back(), time));
    for (size_t index = 0; index < times.size(); ++index) {
      periods.push_back(
          from_seconds(to_seconds(time - times[index]) / (count - revolutions[index])));
    }
    times.push_back(time);
    revolutions.push_back(count);
  }
  rotation.period = median_of(periods);
}

// Widens a span until it covers a good part of a revolution. Most such spans cross no boundary,
// so the median over several is the angle within a track.
std::optional<uint64_t> sectors_per_revolution(TimedReader& reader, const Rotation& rotation,
                                               Sector place) {
  static constexpr uint64_t kWidestSpan = 2 * kMiB / kSectorBytes;
  static constexpr uint64_t kSpans = 7;
  static constexpr double kWideEnough = 0.07;
  const uint64_t unit = reader.unit();
  for (uint64_t span = 8 * unit; span <= kWidestSpan; span *= 2) {
    const uint64_t pitch = span + 3 * unit;
    if (pitch * (kSpans + 1) > reader.end().value) {
      break;
    }
    const Sector first = std::min(place + span, reader.end() - pitch * (kSpans + 1));
    std::vector<double> angles{angle_across(reader, rotation, first + pitch * kSpans, span)};
    if (angles.front() < kWideEnough) {
      continue;
    }
    for (uint64_t index = kSpans - 1; index > 0; --index) {
      angles.push_back(angle_across(reader, rotation, first + pitch * index, span));
    }
    const double angle = median_of(angles);
    const auto near = [&](double other) { return std::abs(other - angle) < kAgreement / 2; };
    if (angle >= kWideEnough && std::ranges::count_if(angles, near) >= 3) {
      return round_up(std::lround(static_cast<double>(span) / angle), unit);
    }
  }
  return std::nullopt;
}

// An ordinary drive finishes a track at the track's end, whenever it began.
std::optional<bool> find_zero_latency(TimedReader& reader, const Rotation& rotation,
                                      const TrackMap& tracks) {
  static constexpr size_t kTrials = 11;
  std::vector<Extent> trials;
  for (std::optional<Extent> track = tracks.track_from(Sector{0}); track && trials.size() < kTrials;
       track = tracks.track_from(track->end())) {
    if (track->sectors >= 4 * reader.unit()) {
      trials.insert(trials.begin(), *track);
    }
  }
  if (trials.size() < kTrials) {
    return std::nullopt;
  }
  std::vector<double> endings;
  size_t steady = 0;
  for (const Extent& track : trials) {
    const Extent body{track.start, round_down(track.sectors, reader.unit()) - reader.unit()};
    const TimePoint track_end = reader.read_medium(body.end());
    reader.clock().sleep_for(rotation.period * endings.size() / kTrials);
    endings.push_back(rotation.turns(track_end, reader.read_medium(body)));
    const double again = rotation.turns(track_end, reader.read_medium(body.end()));
    steady += std::abs(off_whole(again)) < kAgreement ? 1 : 0;
  }
  // Noise scatters the endings too, and it alone moves a single sector.
  if (steady < kTrials - 2) {
    return std::nullopt;
  }
  return std::ranges::none_of(endings, [&](double ending) {
    const auto near = [&](double other) {
      return std::abs(off_whole(other - ending)) < kAgreement;
    };
    return static_cast<size_t>(std::ranges::count_if(endings, near)) > kTrials / 2;
  });
}

}  // namespace tracklfs::geom
