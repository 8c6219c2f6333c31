#include "journal/calibration.hpp"

#include "journal/placer.hpp"
#include "journal/spindle.hpp"
#include "journal/track_survey.hpp"

namespace lfs {
namespace {

using namespace std::chrono_literals;

constexpr Duration kSurveyTime = 2500ms;

// A small gain is not worth a flush, which also drains other writes, nor the space that skipping
// leaves unused.
bool is_clearly_quicker(Duration candidate, Duration incumbent) {
  return candidate + 200us < incumbent * 7 / 10;
}

// Makes `commits` commits of 4 KiB, and returns the median time of the later half.
Duration time_commits(WriteTimer& timer, Placer& placer, uint64_t commits) {
  std::vector<Duration> times;
  for (uint64_t sequence = 0; sequence < commits; ++sequence) {
    const TimePoint issued = timer.clock().now();
    const Placement placement = placer.place(timer.block_sectors(), issued).value();
    const TimePoint completed = timer.write(placement.extent);
    placer.record(sequence, placement, issued, completed);
    placer.space().release_before(sequence);
    if (sequence >= commits / 2) {
      times.push_back(completed - issued);
    }
  }
  return median_timing(times);
}

Duration time_sequential_commits(WriteTimer& timer, DurableWrite method) {
  timer.use(method);
  return time_commits(timer, *make_sequential_placer(timer.layout()), 6);
}

SkipModel with_skipping_timed(WriteTimer& timer, SkipModel model, DurableWrite method) {
  timer.use(method);
  model.method = method;
  const std::unique_ptr<Placer> placer = make_skip_placer(timer.layout(), model);
  model.skipped_commit = time_commits(timer, *placer, 48);
  const Duration measured_revolution = model.revolution;
  placer->update(model);
  model.revolution = measured_revolution;
  return model;
}

// Rewrites one sector after pauses of several lengths. If the completions keep a beat whatever
// the pause, that beat is the revolution. Otherwise this returns zero.
Duration measure_revolution(WriteTimer& timer, Duration rough, size_t writes) {
  std::vector<TimePoint> completions;
  std::vector<Duration> intervals;
  for (size_t index = 0; index < writes; ++index) {
    timer.clock().sleep_for(rough * static_cast<int>(index % 4) / 8);
    completions.push_back(timer.write_unit(timer.layout().commits.start));
    if (index > 0) {
      intervals.push_back(completions[index] - completions[index - 1]);
    }
  }
  const Duration beat = median_timing(intervals);
  const auto on_beat = static_cast<size_t>(std::ranges::count_if(intervals, [&](Duration interval) {
    return std::abs(nearest_angle(ratio(interval.count(), beat.count()))) < 0.03;
  }));
  if (beat < SkipModel::kShortestRevolution || beat > SkipModel::kLongestRevolution ||
      2 * on_beat <= intervals.size()) {
    return {};
  }
  std::vector<Duration> estimates;
  for (size_t first = 0; first < writes / 2; ++first) {
    for (size_t second = first + writes / 2; second < writes; ++second) {
      const Duration span = completions[second] - completions[first];
      estimates.push_back(span / std::max<int64_t>(1, (span + beat / 2) / beat));
    }
  }
  return median_timing(estimates);
}

SkipModel calibrate_once(WriteTimer& timer) {
  SkipModel model;
  model.whole_blocks = timer.has_larger_sectors();
  timer.follow(model);
  model.sequential_commit = time_sequential_commits(timer, DurableWrite::kForcedUnitAccess);
  const Duration flushed = time_sequential_commits(timer, DurableWrite::kWriteThenFlush);
  if (is_clearly_quicker(flushed, model.sequential_commit)) {
    model.method = DurableWrite::kWriteThenFlush;
    model.sequential_commit = flushed;
  }
  model.skipped_commit = model.sequential_commit;
  if (model.sequential_commit < SkipModel::kShortestRevolution ||
      model.sequential_commit > 2 * SkipModel::kLongestRevolution) {
    return model;
  }
  timer.use(model.method);
  model.revolution = measure_revolution(timer, model.sequential_commit, 20);
  if (model.revolution == Duration{}) {
    return model;
  }
  survey_tracks(timer, model, timer.clock().now() + kSurveyTime);
  if (model.runs.empty()) {
    return model;
  }
  const SkipModel forced = with_skipping_timed(timer, model, DurableWrite::kForcedUnitAccess);
  const SkipModel flushing = with_skipping_timed(timer, model, DurableWrite::kWriteThenFlush);
  SkipModel best =
      is_clearly_quicker(flushing.skipped_commit, forced.skipped_commit) ? flushing : forced;
  best.skipping_pays = is_clearly_quicker(best.skipped_commit, best.sequential_commit);
  return best;
}

}  // namespace

SkipModel calibrate(WriteTimer& timer) {
  const TimePoint started = timer.clock().now();
  const SkipModel model = calibrate_once(timer);
  // A busy moment can hide the beat, and a wrong "no" would slow every commit of the mount.
  const bool worth_another_look =
      !model.skipping_pays && model.sequential_commit >= SkipModel::kShortestRevolution &&
      timer.clock().now() - started > 300ms && timer.clock().now() - started < 1500ms;
  return worth_another_look ? calibrate_once(timer) : model;
}

bool is_current(WriteTimer& timer, const SkipModel& model) {
  if (timer.claims_larger_sectors() && !model.whole_blocks) {
    return false;
  }
  timer.follow(model);
  if (!model.skipping_pays) {
    return time_sequential_commits(timer, model.method) < SkipModel::kShortestRevolution;
  }
  const auto matches = [&](size_t writes) {
    const Duration revolution = measure_revolution(timer, model.revolution, writes);
    return std::chrono::abs(revolution - model.revolution) < model.revolution / 400 &&
           tracks_match(timer, model);
  };
  // A closer look costs less than calibrating anew because of noise.
  return matches(8) || matches(20);
}

}  // namespace lfs
