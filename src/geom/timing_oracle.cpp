#include "geom/timing_oracle.hpp"

namespace tracklfs::geom {
namespace {

// In revolutions: half of the smallest skew in use, and how well two timings of one skew agree.
constexpr double kMinSkew = 0.03;
constexpr double kSameSkew = 0.015;
// So many skewed boundaries in a row end the search for unskewed ones.
constexpr int kUnskewedCredit = 12;

// After two timings have disagreed, so many questions are each answered twice.
constexpr int kDistrust = 100;

bool is_same_skew(double one, double other) {
  return std::abs(off_whole(one - other)) < kSameSkew;
}

}  // namespace

TimingOracle::TimingOracle(TimedReader& reader, const Rotation& rotation)
    : reader_(reader),
      rotation_(rotation),
      slots_(rotation.track_sectors),
      distrust_(rotation.noisy ? kDistrust : 0) {}

double TimingOracle::jump(const Sample& low, const Sample& high) const {
  return off_whole(rotation_.turns(low.completed, high.completed) -
                   ratio(high.sector - low.sector, slots_));
}

// Going back to an earlier sector takes a good part of a revolution.
double TimingOracle::measure_jump(Sector low, Sector high) {
  reader_.forget({low, reader_.unit()});
  const Sample later = sample(high);
  return jump({low, reader_.read_medium(low, rotation_.period / 5)}, later);
}

// A late completion looks like a skew too, so a jump counts only if it has been seen before.
std::optional<double> TimingOracle::skew_between(Sector low, Sector high) {
  static constexpr size_t kMaxKnownSkews = 6;
  std::vector<double> seen = distrust_ > 0 ? std::vector<double>{} : known_skews_;
  distrust_ = std::max(distrust_ - 1, 0);
  for (int attempt = 0; attempt < 5; ++attempt) {
    const double skew = measure_jump(low, high);
    const auto is_same = [&](double other) { return is_same_skew(skew, other); };
    if (attempt > 0 && std::abs(off_whole(skew - seen.back())) > kMinSkew) {
      distrust_ = kDistrust;
    }
    if (std::abs(skew) < kMinSkew) {
      return std::nullopt;
    }
    if (std::ranges::any_of(seen, is_same)) {
      std::erase_if(known_skews_, is_same);
      known_skews_.insert(known_skews_.begin(), skew);
      known_skews_.resize(std::min(known_skews_.size(), kMaxKnownSkews));
      return skew;
    }
    seen.push_back(skew);
  }
  return std::nullopt;
}

// Read straight after the sector that follows it, a span on one track ends a revolution later.
bool TimingOracle::loses_revolution(Extent span) {
  if (span.end() >= reader_.end()) {
    return false;
  }
  const uint64_t lead = std::min(span.start.value, slots_ / 2);
  reader_.forget({span.start - lead, lead + span.sectors + reader_.unit()});
  const TimePoint anchor = reader_.read_medium(span.end());
  return rotation_.turns(anchor, reader_.read(span).completed) > 1.5;
}

// Drives also lose revolutions for reasons of their own.
bool TimingOracle::surely_loses_revolution(Extent span) {
  for (int trial = 0; trial < (distrust_ > 0 ? 4 : 2); ++trial) {
    if (!loses_revolution(span)) {
      return false;
    }
  }
  return true;
}

bool TimingOracle::is_boundary(Sector sector) {
  const uint64_t unit = reader_.unit();
  if (unskewed_credit_ > 0 && surely_loses_revolution({sector - unit, 2 * unit})) {
    unskewed_credit_ = kUnskewedCredit;
    return true;
  }
  if (!skew_between(sector - unit, sector)) {
    return false;
  }
  unskewed_credit_ = std::max(unskewed_credit_ - 1, 0);
  return true;
}

// Puts a question whose answer is known: the angle between two sectors within a track.
bool TimingOracle::angles_are_true(Extent track) {
  if (track.sectors < 4 * reader_.unit()) {
    return false;
  }
  for (int attempt = 0; attempt < (distrust_ > 0 ? 3 : 2); ++attempt) {
    const Sector low = track.start + reader_.random_sectors(track.sectors / 2 + 1);
    const uint64_t span = round_up(track.sectors / 8, reader_.unit()) +
                          reader_.random_sectors(track.sectors / 16 + 1);
    const double excess = measure_jump(low, low + span);
    // Spare sectors make a track shorter than a revolution, and slots_ may be another surface's.
    if (std::abs(excess) < kMinSkew ||
        std::abs(excess + ratio(span, slots_) - ratio(span, track.sectors)) < kMinSkew) {
      return unskewed_credit_ == 0 || !surely_loses_revolution({low, 2 * reader_.unit()});
    }
  }
  return false;
}

// Delays can repeat, as when threads wake only on a timer's ticks, and every sector then seems to
// begin a track. So a yes counts only between two timings that are known to be true.
bool TimingOracle::confirms(Extent track, int rounds) {
  bool holds = angles_are_true(track);
  for (int round = 0; holds && round < rounds; ++round) {
    // After one yes, a no is more likely to be noise.
    const bool found = is_boundary(track.end());
    holds = (found || (round > 0 && is_boundary(track.end()))) && angles_are_true(track);
  }
  if (!holds) {
    known_skews_.clear();
    distrust_ = kDistrust;
  }
  return holds;
}

std::optional<Sector> TimingOracle::next_boundary(Sector sector) {
  for (int attempt = 0; attempt < 6; ++attempt) {
    if (attempt % 3 == 2) {
      slots_ = sectors_per_revolution(reader_, rotation_, sector).value_or(slots_);
    }
    if (const std::optional<Sector> boundary = scan_for_skew(sector)) {
      return boundary;
    }
    if (attempt % 3 == 1) {
      if (const std::optional<Sector> boundary = scan_for_lost_revolution(sector)) {
        unskewed_credit_ = kUnskewedCredit;
        return boundary;
      }
    }
  }
  return std::nullopt;
}

// Walks along the track. The first steps give the angle of a sector, and the first step that
// turns further than the others holds the boundary.
std::optional<Sector> TimingOracle::scan_for_skew(Sector from) {
  static constexpr size_t kGaugingSteps = 5;
  const uint64_t unit = reader_.unit();
  const uint64_t step = round_up(slots_ / 8 + reader_.random_sectors(slots_ / 24 + 1) + 1, unit);
  const Sector last = reader_.end() - unit;
  std::vector<Sample> samples{sample(from)};
  std::vector<double> angles;
  while (angles.size() < kGaugingSteps && samples.back().sector + step <= last) {
    samples.push_back(sample(samples.back().sector + step));
    angles.push_back(jump(samples[angles.size()], samples.back()) + ratio(step, slots_));
  }
  if (angles.size() == kGaugingSteps) {
    const double angle = median_of(angles);
    const auto agrees = [&](double other) { return is_same_skew(angle, other); };
    if (angle < kMinSkew || angle > 0.4 || std::ranges::count_if(angles, agrees) < 3) {
      return std::nullopt;
    }
    slots_ = std::lround(static_cast<double>(step) / angle);
  }
  for (size_t index = 0; samples[index].sector < std::min(last, from + slots_ * 9 / 8); ++index) {
    if (index + 1 == samples.size()) {
      samples.push_back(sample(std::min(last, samples.back().sector + step)));
    }
    if (std::abs(jump(samples[index], samples[index + 1])) < kMinSkew) {
      continue;
    }
    if (const auto skew = skew_between(samples[index].sector, samples[index + 1].sector)) {
      return bisect_skew(samples[index].sector, samples[index + 1].sector, *skew);
    }
  }
  return std::nullopt;
}

std::optional<Sector> TimingOracle::bisect_skew(Sector from, Sector high, double skew) {
  const uint64_t unit = reader_.unit();
  for (Sample low = sample(from); high - low.sector > unit;) {
    const Sample middle = sample(low.sector + round_down((high - low.sector) / 2, unit));
    const double found = jump(low, middle);
    if (std::abs(found) < kMinSkew) {
      low = middle;
    } else if (is_same_skew(found, skew) || skew_between(low.sector, middle.sector)) {
      high = middle.sector;
    } else {
      low = sample(middle.sector);
    }
  }
  // A remapped sector is out of line too, but the sectors around it are not.
  const bool has_room = high.value >= 2 * unit && high + unit < reader_.end();
  if (has_room && !skew_between(high - 2 * unit, high + unit)) {
    return std::nullopt;
  }
  return skew_between(high - unit, high) ? std::optional(high) : std::nullopt;
}

std::optional<Sector> TimingOracle::scan_for_lost_revolution(Sector from) {
  const uint64_t unit = reader_.unit();
  const uint64_t step = round_up(slots_ / 4 + 1, unit);
  for (Sector low = from; low < from + slots_ * 9 / 8; low += step) {
    if (!surely_loses_revolution({low, step + unit})) {
      continue;
    }
    for (Sector high = low + step; high - low > unit;) {
      const Sector middle = low + round_down((high - low) / 2, unit);
      (surely_loses_revolution({low, middle - low + unit}) ? high : low) = middle;
    }
    return surely_loses_revolution({low, 2 * unit}) ? std::optional(low + unit) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace tracklfs::geom
