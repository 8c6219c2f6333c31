#include "journal/calibration.hpp"

#include "journal/placer.hpp"
#include "journal/revolution.hpp"
#include "journal/track_finder.hpp"

namespace tracklfs::journal {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTrackFindingTime = 2500ms;

// A small gain is not worth a flush, which also drains other writes, nor the space that skipping
// leaves unused.
bool is_clearly_quicker(Duration candidate, Duration incumbent) {
  return candidate + 200us < incumbent * 7 / 10;
}

// Makes `commits` commits of 4 KiB, and returns the times of the later half.
std::vector<Duration> time_commits(WriteTimer& timer, Placer& placer, uint64_t commits) {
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
  return times;
}

Duration time_sequential_commits(WriteTimer& timer, DurableWrite method) {
  timer.use(method);
  return median_timing(time_commits(timer, *make_sequential_placer(timer.layout()), 6));
}

SkipModel with_skipping_timed(WriteTimer& timer, SkipModel model, DurableWrite method) {
  timer.use(method);
  model.method = method;
  const std::unique_ptr<Placer> placer = make_skip_placer(timer.layout(), model);
  const std::vector<Duration> times = time_commits(timer, *placer, 48);
  model.skipped_commit = median_timing(times);
  // A busy host spoils many commits, but the others show what the drive can do.
  const auto quick = static_cast<size_t>(std::ranges::count_if(
      times, [&](Duration time) { return is_clearly_quicker(time, model.sequential_commit); }));
  model.skipping_pays = 3 * quick >= times.size() && model.skipped_commit < model.sequential_commit;
  const Duration measured_revolution = model.revolution;
  placer->update(model);
  model.revolution = measured_revolution;
  return model;
}

// `model` knows the revolution, and no tracks yet.
SkipModel with_tracks_measured(WriteTimer& timer, SkipModel model) {
  timer.use(model.method);
  find_tracks(timer, model, timer.clock().now() + kTrackFindingTime);
  if (model.runs.empty()) {
    return model;
  }
  const SkipModel forced = with_skipping_timed(timer, model, DurableWrite::kForcedUnitAccess);
  const SkipModel flushing = with_skipping_timed(timer, model, DurableWrite::kWriteThenFlush);
  if (forced.skipping_pays != flushing.skipping_pays) {
    return forced.skipping_pays ? forced : flushing;
  }
  return is_clearly_quicker(flushing.skipped_commit, forced.skipped_commit) ? flushing : forced;
}

}  // namespace

SkipModel calibrate(WriteTimer& timer) {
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
  if (model.sequential_commit < SkipModel::kMinRevolution ||
      model.sequential_commit > 2 * SkipModel::kMaxRevolution) {
    return model;
  }
  timer.use(model.method);
  model.revolution = measure_revolution(timer, model.sequential_commit);
  if (model.revolution == Duration{}) {
    return model;
  }
  // Noise can make a few sequential commits seem quicker than the platter allows.
  model.sequential_commit = std::max(model.sequential_commit, model.revolution);
  // A busy moment can spoil a measurement, and a wrong "no" would slow every commit of the mount.
  SkipModel measured = with_tracks_measured(timer, model);
  if (measured.skipping_pays && tracks_match(timer, measured)) {
    return measured;
  }
  const SkipModel again = with_tracks_measured(timer, model);
  return again.skipping_pays ? again : measured;
}

bool is_current(WriteTimer& timer, const SkipModel& model) {
  if (timer.claims_larger_sectors() && !model.whole_blocks) {
    return false;
  }
  timer.follow(model);
  if (!model.skipping_pays) {
    return time_sequential_commits(timer, model.method) < SkipModel::kMinRevolution;
  }
  // A second look costs less than calibrating anew because of noise.
  for (int look = 0; look < 2; ++look) {
    const Duration revolution = measure_revolution(timer, model.revolution);
    if (std::chrono::abs(revolution - model.revolution) < model.revolution / 400 &&
        tracks_match(timer, model)) {
      return true;
    }
  }
  return false;
}

}  // namespace tracklfs::journal
