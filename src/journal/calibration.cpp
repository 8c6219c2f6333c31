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

// `model` knows the revolution, and no tracks yet. None if no tracks bear a second look.
std::optional<SkipModel> with_tracks_measured(WriteTimer& timer, SkipModel model) {
  timer.use(model.method);
  find_tracks(timer, model, timer.clock().now() + kTrackFindingTime);
  if (!tracks_match(timer, model)) {
    return std::nullopt;
  }
  const SkipModel forced = with_skipping_timed(timer, model, DurableWrite::kForcedUnitAccess);
  const SkipModel flushing = with_skipping_timed(timer, model, DurableWrite::kWriteThenFlush);
  if (forced.skipping_pays != flushing.skipping_pays) {
    return forced.skipping_pays ? forced : flushing;
  }
  return is_clearly_quicker(flushing.skipped_commit, forced.skipped_commit) ? flushing : forced;
}

SkipModel with_sequential_commits_timed(WriteTimer& timer) {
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
  timer.use(model.method);
  return model;
}

// Other work may have begun since the rhythm was heard.
bool were_disturbed(const std::vector<Duration>& times, const Rhythm& rhythm) {
  const auto delayed = static_cast<size_t>(std::ranges::count_if(
      times, [&](Duration time) { return time > rhythm.quickest + rhythm.revolution * 3 / 2; }));
  return delayed > times.size() / 20;
}

// None if the beat is no platter's. A busy moment can spoil an attempt, so a "no" is checked.
std::optional<SkipModel> with_rotation_measured(WriteTimer& timer, SkipModel model,
                                                const Rhythm& rhythm) {
  static constexpr int kAttempts = 3;
  model.revolution = rhythm.revolution;
  // Noise can make a few sequential commits seem quicker than the platter allows, or slower.
  model.sequential_commit = std::max(model.sequential_commit, model.revolution);
  if (model.sequential_commit > rhythm.quickest + model.revolution * 3 / 2) {
    model.sequential_commit =
        std::max(model.revolution, time_sequential_commits(timer, model.method));
  }
  std::optional<SkipModel> best;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    timer.take_times();
    std::optional<SkipModel> measured = with_tracks_measured(timer, model);
    if (!measured) {
      continue;
    }
    measured->noisy = rhythm.noise != Noise::kNone || were_disturbed(timer.take_times(), rhythm);
    if (measured->skipping_pays) {
      return measured;
    }
    if (best) {
      // Steady work elsewhere on the drive adds a seek to every write, and looks like a slow drive.
      measured->noisy = measured->noisy || best->noisy || rhythm.quickest > model.revolution / 2;
      return measured;
    }
    best = std::move(measured);
  }
  if (best) {
    best->noisy = true;
  }
  return best;
}

// Far quicker than calibrating. A "no" may be mere noise.
bool is_confirmed(WriteTimer& timer, const SkipModel& model) {
  timer.follow(model);
  if (model.noisy) {
    return false;
  }
  if (!model.skipping_pays) {
    return model.sequential_commit < SkipModel::kMinRevolution &&
           (time_sequential_commits(timer, model.method) < SkipModel::kMinRevolution ||
            measure_pace(timer).without_rotation);
  }
  // A second look costs less than calibrating anew because of noise.
  for (int look = 0; look < 2; ++look) {
    if (keeps_beat(timer, model.revolution) && tracks_match(timer, model)) {
      return true;
    }
  }
  return false;
}

// Work that never lets up adds the same seek to every write, and passes for a slow drive. Only an
// earlier model can show that the drive is quicker.
bool is_suspiciously_slow(const SkipModel& fresh, const SkipModel& stored) {
  const bool same_speed =
      std::chrono::abs(fresh.revolution - stored.revolution) < stored.revolution / 400;
  return fresh.verdict() == Verdict::kCannotJudge ||
         (same_speed && stored.skipped_commit < stored.revolution / 4 &&
          fresh.skipped_commit > stored.revolution / 2);
}

// The drive may be another one, and a commit must not share a sector with an earlier one.
SkipModel in_whole_blocks(SkipModel model, const RegionLayout& region) {
  model.whole_blocks = true;
  uint64_t room = region.in_whole_blocks().commits.sectors;
  for (MeasuredRun& run : model.runs) {
    run.sectors = std::min(run.sectors, room);
    room -= run.sectors;
  }
  std::erase_if(model.runs, [](const MeasuredRun& run) { return run.sectors < run.tracks; });
  return model;
}

}  // namespace

SkipModel calibrate(WriteTimer& timer, InNoise in_noise) {
  SkipModel model = with_sequential_commits_timed(timer);
  if (model.sequential_commit < SkipModel::kMinRevolution) {
    return model;
  }
  const Pace pace = measure_pace(timer);
  if (pace.without_rotation) {
    model.sequential_commit = model.skipped_commit = *pace.without_rotation;
    return model;
  }
  model.noisy = true;
  if (!pace.steady && in_noise == InNoise::kGiveUp) {
    return model;
  }
  const Rhythm rhythm = measure_rhythm(timer, model.sequential_commit);
  if (rhythm.revolution == Duration{}) {
    model.noisy = rhythm.noise != Noise::kNone;
    return model;
  }
  if (rhythm.noise > (in_noise == InNoise::kGiveUp ? Noise::kNone : Noise::kSome)) {
    return model;
  }
  return with_rotation_measured(timer, model, rhythm).value_or(model);
}

Review review_model(WriteTimer& timer, const std::optional<SkipModel>& stored, Scrutiny scrutiny) {
  const bool fits = stored && (stored->whole_blocks || !timer.claims_larger_sectors());
  if (fits && scrutiny == Scrutiny::kCheck && is_confirmed(timer, *stored)) {
    return {*stored, *stored};
  }
  const bool was_skipping = stored && stored->skipping_pays;
  SkipModel fresh = calibrate(timer, fits && was_skipping ? InNoise::kGiveUp : InNoise::kPersist);
  fresh.noisy = fresh.noisy || (was_skipping && is_suspiciously_slow(fresh, *stored));
  // An owner who asks for a verdict, and gets one, need not be told again what was lost.
  const bool acknowledged = scrutiny == Scrutiny::kMeasureAnew && !fresh.noisy;
  fresh.paid_before = stored && (was_skipping || stored->paid_before) && !acknowledged;
  const bool is_a_gain = fresh.skipping_pays && !was_skipping;
  if (!fresh.noisy || !fits || is_a_gain) {
    return {fresh, fresh, true};
  }
  SkipModel kept = in_whole_blocks(*stored, timer.region());
  kept.noisy = true;
  return {kept, fresh};
}

}  // namespace tracklfs::journal
