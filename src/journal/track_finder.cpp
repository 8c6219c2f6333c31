#include "journal/track_finder.hpp"

#include "journal/spindle.hpp"

namespace tracklfs::journal {
namespace {

// Angles that differ by less than this are the same.
constexpr double kSameAngle = 0.012;

// Measures angles between places, which count sectors from the start of the commit area.
class Protractor {
 public:
  Protractor(WriteTimer& timer, Duration revolution) : timer_(timer), revolution_(revolution) {}

  // Measures again until the result is one of `likely`, or each place's passes agree.
  double angle(uint64_t from, uint64_t to, std::initializer_list<double> likely = {}) {
    static constexpr size_t kMaxAttempts = 12;
    Sightings first{{recent_pass(from)}};
    Sightings second{{pass(to)}};
    const double glance = angle_between(first.passes.front(), second.passes.front());
    if (is_calm() &&
        std::ranges::any_of(likely, [&](double other) { return is_same(glance, other); })) {
      return glance;
    }
    for (size_t attempt = 2; attempt <= kMaxAttempts; ++attempt) {
      const TimePoint started = timer_.clock().now();
      const bool first_is_sure = look_again(first, from);
      const bool second_is_sure = look_again(second, to);
      time_lost_ += attempt > 2 ? timer_.clock().now() - started : Duration{};
      if (first_is_sure && second_is_sure) {
        break;
      }
    }
    return angle_between(first.best, second.best);
  }

  // In repeating measurements that a busy host had spoilt.
  Duration time_lost() const { return time_lost_; }

  // Whether a track ends between two places, which are at most a small part of a track apart.
  bool crosses(uint64_t from, uint64_t to, double track_sectors, double skew) {
    const double plain = static_cast<double>(to - from) / track_sectors;
    const double excess = nearest_angle(angle(from, to, {plain, plain + skew}) - plain);
    return std::abs(excess) > std::max(2 * kSameAngle, std::min(skew, 1 - skew) / 3);
  }

 private:
  struct Pass {
    uint64_t place = 0;
    TimePoint time;
  };

  // The passes of one place. Those that the host did not delay are at one angle.
  struct Sightings {
    std::vector<TimePoint> passes;
    TimePoint best;
    bool sure = false;
  };

  static bool is_same(double angle, double other) {
    return std::abs(nearest_angle(angle - other)) < kSameAngle;
  }

  double angle_between(TimePoint from, TimePoint to) const {
    return forward_angle(to_seconds(to - from) / to_seconds(revolution_));
  }

  // Where delays are common, one of them would soon pass for a likely angle, or match another.
  bool is_calm() const { return disagreements_ < 2 + second_looks_ / 3; }

  // Returns whether the best pass is beyond doubt. Among many, two may agree by chance.
  bool look_again(Sightings& seen, uint64_t place) {
    if (seen.sure) {
      return true;
    }
    seen.passes.push_back(pass(place));
    ptrdiff_t max_votes = 0;
    for (const TimePoint candidate : seen.passes) {
      const ptrdiff_t votes = std::ranges::count_if(seen.passes, [&](TimePoint other) {
        return is_same(angle_between(candidate, other), 0);
      });
      const bool is_earlier = angle_between(candidate, seen.best) < 0.5;
      if (votes > max_votes || (votes == max_votes && is_earlier)) {
        max_votes = votes;
        seen.best = candidate;
      }
    }
    const bool second_look = seen.passes.size() == 2;
    second_looks_ += second_look ? 1 : 0;
    disagreements_ += second_look && max_votes < 2 ? 1 : 0;
    seen.sure = max_votes >= (second_look && is_calm() ? 2 : 3);
    return seen.sure;
  }

  TimePoint pass(uint64_t place) {
    const TimePoint time = timer_.write_unit(timer_.layout().commits.start + place);
    // Older passes are of no use: the error in the revolution adds up.
    std::erase_if(recent_, [&](const Pass& old) {
      return old.place == place || time - old.time > 6 * revolution_;
    });
    recent_.push_back({place, time});
    return time;
  }

  TimePoint recent_pass(uint64_t place) {
    const auto found = std::ranges::find(recent_, place, &Pass::place);
    return found == recent_.end() ? pass(place) : found->time;
  }

  WriteTimer& timer_;
  Duration revolution_;
  std::vector<Pass> recent_;
  Duration time_lost_{};
  uint64_t second_looks_ = 0;
  uint64_t disagreements_ = 0;  // between those and the first
};

// Walks to the end of a track or two, then predicts ends ever further ahead and checks them.
class TrackFinder {
 public:
  TrackFinder(WriteTimer& timer, SkipModel& model, TimePoint deadline)
      : timer_(timer),
        model_(model),
        deadline_(deadline),
        protractor_(timer, model.revolution),
        grain_(timer.block_sectors()),
        last_place_(round_down(timer.layout().commits.sectors, grain_) - grain_) {}

  void run() {
    if (!measure_density()) {
      return;
    }
    if (const std::optional<uint64_t> first = first_end()) {
      add_run(*first, 1);
      while (has_time() && measure_zone()) {
      }
    }
    const uint64_t sectors = timer_.layout().commits.sectors;
    extrapolate_to(has_time() ? sectors
                              : std::max(known_, SkipModel::min_measured_sectors(timer_.layout())));
  }

 private:
  bool has_time() {
    static constexpr Duration kMaxExtension = std::chrono::seconds(6);
    const Duration extension = std::min(protractor_.time_lost(), kMaxExtension);
    return timer_.clock().now() < deadline_ + extension &&
           model_.runs.size() + 3 < SkipModel::kMaxRuns;
  }

  uint64_t on_grain(double place) const { return round_down(static_cast<uint64_t>(place), grain_); }
  uint64_t walking_step() const { return std::max(grain_, on_grain(track_sectors_ / 8)); }

  // Most steps cross no track's end, so the median one shows the sectors in a revolution.
  bool measure_density() {
    static constexpr uint64_t kSteps = 5;
    static constexpr double kMaxTrackSectors = 64.0 * kMiB / kSectorBytes;
    uint64_t step = std::max<uint64_t>(grain_, 32);
    for (int round = 0; round < 3; ++round) {
      step = std::min(step, round_down(last_place_ / kSteps, grain_));
      std::vector<double> angles;
      for (uint64_t index = 0; index < kSteps; ++index) {
        const uint64_t from = index * step;
        const double likely = round == 0 ? 0 : ratio(step, track_sectors_);
        angles.push_back(nearest_angle(protractor_.angle(from, from + step, {likely})));
      }
      const double angle = std::max(median_timing(angles), round == 2 ? 0 : kSameAngle / 2);
      track_sectors_ = ratio(step, angle);
      step = walking_step();
    }
    return track_sectors_ >= SkipModel::kMinTrackSectors && track_sectors_ <= kMaxTrackSectors;
  }

  // A late completion can hide an end, so it walks again unless one came within a revolution.
  std::optional<uint64_t> first_end() {
    std::optional<uint64_t> end;
    for (int walk = 0; walk < 3 && (!end || ratio(*end, track_sectors_) > 1.1); ++walk) {
      const std::optional<uint64_t> found = walk_from(0);
      end = found && (!end || *found < *end) ? found : end;
    }
    return end;
  }

  // The first end of a track after `from`, if there is one within two revolutions.
  std::optional<uint64_t> walk_from(uint64_t from) {
    const uint64_t limit = std::min(last_place_, from + on_grain(2 * track_sectors_));
    for (uint64_t place = from; place < limit; place += walking_step()) {
      const uint64_t next = std::min(limit, place + walking_step());
      if (!crosses(place, next)) {
        continue;
      }
      // Measured across the very end, so that a delay that passed for one is found out.
      const uint64_t end = bisect(place, next);
      const uint64_t after = round_up(end, grain_);
      const double plain = ratio(grain_, track_sectors_);
      const double skew = forward_angle(protractor_.angle(after - grain_, after) - plain);
      if (std::abs(nearest_angle(skew)) > 2 * kSameAngle) {
        // Too small a skew costs a commit the difference, and too large a skew a revolution.
        model_.skew = model_.skew == 0 ? skew : std::min(model_.skew, skew);
        return end;
      }
    }
    return std::nullopt;
  }

  // Follows tracks of one size as far as they go. False at the end of the area.
  bool measure_zone() {
    const uint64_t zone_start = known_;
    const std::optional<uint64_t> first = walk_from(round_up(known_, grain_) + grain_);
    if (!first) {
      return false;
    }
    // A track much shorter or longer than the last has spare sectors, or an end went unseen.
    const auto length = static_cast<double>(*first - zone_start);
    if (std::abs(length / track_sectors_ - 1) > 0.3) {
      add_run(*first, std::max<uint64_t>(1, std::llround(length / track_sectors_)));
      return true;
    }
    track_sectors_ = length;
    add_run(*first, 1);
    uint64_t tracks = 1;
    uint64_t stride = 1;
    bool overshot = false;
    while (stride > 0 && has_time()) {
      const std::optional<uint64_t> end = end_after(stride);
      if (end) {
        tracks += stride;
        track_sectors_ = ratio(*end - zone_start, tracks);
        add_run(*end, stride);
      }
      overshot = overshot || !end;
      stride = overshot ? stride / 2 : tracks;
    }
    return true;
  }

  // Where so many more tracks end, if they are all of the size of the last.
  std::optional<uint64_t> end_after(uint64_t tracks) {
    const uint64_t place = place_after(tracks, track_sectors_);
    if (!has_end_near(place)) {
      return std::nullopt;
    }
    const uint64_t end = bisect(place - 2 * grain_, place + 2 * grain_);
    // Many tracks of another size may end there by chance, but then those on the way do not fit.
    const double length = ratio(end - known_, tracks);
    const bool is_even = tracks < 8 || (has_end_near(place_after(tracks * 3 / 4, length)) &&
                                        has_end_near(place_after(tracks - 1, length)));
    return is_even ? std::optional(end) : std::nullopt;
  }

  uint64_t place_after(uint64_t tracks, double length) const {
    return on_grain(static_cast<double>(known_) + static_cast<double>(tracks) * length);
  }

  bool has_end_near(uint64_t place) {
    return place > known_ + 2 * grain_ && place + 2 * grain_ <= last_place_ &&
           crosses(place - 2 * grain_, place + 2 * grain_);
  }

  uint64_t bisect(uint64_t before, uint64_t after) {
    while (after - before > grain_) {
      const uint64_t middle = before + round_down((after - before) / 2, grain_);
      (crosses(before, middle) ? after : before) = middle;
    }
    // A write's angle is that of its last sector.
    const uint64_t unit = timer_.layout().unit_sectors;
    return after - (grain_ - unit) / 2;
  }

  bool crosses(uint64_t from, uint64_t to) {
    return protractor_.crosses(from, to, track_sectors_, model_.skew);
  }

  void add_run(uint64_t end, uint64_t tracks) {
    if (end > known_ && tracks > 0) {
      model_.runs.push_back({end - known_, tracks, static_cast<uint64_t>(track_sectors_)});
      known_ = end;
    }
  }

  void extrapolate_to(uint64_t end) {
    const double tracks = std::floor(ratio(end - known_, track_sectors_));
    add_run(known_ + static_cast<uint64_t>(tracks * track_sectors_), static_cast<uint64_t>(tracks));
    add_run(end, 1);
  }

  WriteTimer& timer_;
  SkipModel& model_;
  TimePoint deadline_;
  Protractor protractor_;
  uint64_t grain_;  // places are multiples of this
  uint64_t last_place_;
  double track_sectors_ = 0;
  uint64_t known_ = 0;  // where the runs end
};

// Measures two spans within the first track of `run`, which begins at `start`.
bool density_matches(Protractor& protractor, uint64_t grain, uint64_t start,
                     const MeasuredRun& run) {
  const uint64_t length = run.sectors / run.tracks;
  const uint64_t from = round_up(start, grain) + grain;
  const uint64_t longest =
      std::min(run.sectors_a_revolution / 4, length - std::min(length, 4 * grain));
  const auto matches = [&](uint64_t sectors) {
    const uint64_t span = round_down(sectors, grain);
    const double expected = ratio(span, run.sectors_a_revolution);
    return std::abs(nearest_angle(protractor.angle(from, from + span, {expected}) - expected)) <
           2 * kSameAngle;
  };
  return ratio(longest, run.sectors_a_revolution) > 5 * kSameAngle && matches(longest) &&
         matches(longest / 2);
}

}  // namespace

void find_tracks(WriteTimer& timer, SkipModel& model, TimePoint deadline) {
  TrackFinder(timer, model, deadline).run();
}

bool tracks_match(WriteTimer& timer, const SkipModel& model) {
  const uint64_t grain = timer.block_sectors();
  Protractor protractor(timer, model.revolution);
  // The first track may be cut short by the region's start.
  const std::vector<MeasuredRun>& runs = model.runs;
  const bool follows =
      (runs.size() > 1 && density_matches(protractor, grain, runs[0].sectors, runs[1])) ||
      (!runs.empty() && density_matches(protractor, grain, 0, runs[0]));
  if (!follows || model.skew == 0) {
    return follows;
  }
  // The first runs end at places that were measured; the last two may be extrapolated.
  const size_t checked = std::clamp<size_t>(runs.size(), 3, 5) - 2;
  uint64_t end = 0;
  for (const MeasuredRun& run : std::span(runs).first(checked)) {
    end += run.sectors;
    const uint64_t from = round_down(end - std::min(end, 2 * grain), grain);
    const uint64_t to = from + 4 * grain;
    if (to + grain <= timer.layout().commits.sectors &&
        !protractor.crosses(from, to, static_cast<double>(run.sectors_a_revolution), model.skew)) {
      return false;
    }
  }
  return true;
}

}  // namespace tracklfs::journal
