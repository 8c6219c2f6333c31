// Stays on one track, and fills its gaps revolution after revolution, until waiting for gaps has
// cost as much as moving on to the next track would.
#include <algorithm>

#include "journal/lead_time.hpp"
#include "journal/placer.hpp"
#include "journal/spindle.hpp"

namespace tracklfs::journal {
namespace {

using namespace std::chrono_literals;

struct RegionTrack {
  Extent extent;
  Extent inner;  // without the edges, where the measurement may be wrong; aligned to the unit
  double start_angle = 0;
  double sectors_a_revolution = 0;

  double angle_of(Sector sector) const {
    return start_angle + static_cast<double>(sector - extent.start) / sectors_a_revolution;
  }
};

std::vector<RegionTrack> lay_out_tracks(const RegionLayout& layout, const SkipModel& model) {
  static constexpr uint64_t kEdgeSectors = 8;
  std::vector<RegionTrack> tracks;
  Sector run_start = layout.commits.start;
  double angle = 0;
  for (const MeasuredRun& run : model.runs) {
    for (uint64_t index = 0; index < run.tracks; ++index) {
      const Sector start = run_start + run.sectors * index / run.tracks;
      const Sector end = run_start + run.sectors * (index + 1) / run.tracks;
      const uint64_t first = round_up(start.value + kEdgeSectors, layout.unit_sectors);
      const uint64_t last = round_down(end.value - kEdgeSectors, layout.unit_sectors);
      tracks.push_back({{start, end - start},
                        {Sector{first}, std::max(first, last) - first},
                        angle,
                        static_cast<double>(run.sectors_a_revolution)});
      angle = forward_angle(tracks.back().angle_of(end) + model.skew);
    }
    run_start += run.sectors;
  }
  return tracks;
}

Extent measured_area(const RegionLayout& layout, const SkipModel& model) {
  uint64_t sectors = 0;
  for (const MeasuredRun& run : model.runs) {
    sectors += run.sectors;
  }
  return {layout.commits.start, round_down(sectors, layout.unit_sectors)};
}

class SkipPlacer final : public Placer {
 public:
  SkipPlacer(const RegionLayout& layout, const SkipModel& model)
      : Placer(measured_area(layout, model)),
        unit_sectors_(layout.unit_sectors),
        tracks_(lay_out_tracks(layout, model)),
        switch_time_(from_seconds(model.skew * to_seconds(model.revolution))),
        spindle_(model.revolution) {
    for (const Duration fastest : model.fastest_leads) {
      leads_.emplace_back(model.revolution, fastest);
    }
  }

  std::optional<Placement> place(uint64_t sectors, TimePoint now) override {
    const size_t staying = seek_.value_or(situation_on_track(sectors, now));
    const size_t moving =
        seek_.value_or(next_track() == 0 ? Situation::kFirstSeek : Situation::kNextTrack);
    const Duration timeout = seek_ ? spindle_.revolution() / 8 : switch_time_;
    seek_.reset();

    const std::optional<Placement> here = aim(tracks_[current_], sectors, staying, now);
    if (here && !is_time_to_move(*here, timeout)) {
      return here;
    }
    const std::optional<Placement> next = aim(tracks_[next_track()], sectors, moving, now);
    if (next && (!here || next->gap_wait < here->gap_wait)) {
      return next;
    }
    if (here) {
      return here;
    }
    const Sector from{round_down(tracks_[current_].extent.start.value, unit_sectors_)};
    const std::optional<Sector> start = space().first_fit(from, sectors);
    return start ? std::optional(Placement{{*start, sectors}}) : std::nullopt;
  }

  void move_along(Placement& placement, TimePoint now) const override {
    if (next_track() != 0 && used_share() > kMinUsedShare) {
      placement = aim(tracks_[next_track()], placement.extent.sectors, Situation::kNextTrack, now)
                      .value_or(placement);
    }
  }

  bool record(uint64_t sequence, const Placement& placement, TimePoint issued,
              TimePoint completed) override {
    const Extent extent = placement.extent;
    space().take(sequence, {extent.start, round_up(extent.sectors, unit_sectors_)});
    move_to(track_of(extent.end() - 1));
    const RegionTrack& track = tracks_[current_];
    const Duration waited = completed - issued - transfer_time(track, extent.sectors);
    const bool missed =
        placement.planned_wait && waited > *placement.planned_wait + spindle_.revolution() * 3 / 4;
    if (placement.planned_wait) {
      gap_waits_ += placement.gap_wait;
      leads_[placement.situation].observe(*placement.planned_wait,
                                          without_noise(waited, *placement.planned_wait));
    }
    // A drive may begin a long write in the middle, and then it does not end at its last sector.
    // Two such misses in a row are more likely to mean that the angle is lost.
    const bool misleading = missed && extent.bytes() > kMediumCommitBytes && !last_missed_;
    if (placement.planned_wait && !misleading) {
      spindle_.observe(track.angle_of(extent.end()), completed);
    } else {
      spindle_.expect_jump();
    }
    last_completed_ = completed;
    last_missed_ = missed;
    return missed;
  }

  std::vector<Extent> ranges(uint64_t sectors) const override {
    std::vector<Extent> found = space().gaps(tracks_[current_].inner, sectors);
    if (next_track() != current_) {
      const std::vector<Extent> next = space().gaps(tracks_[next_track()].inner, sectors);
      found.insert(next_track() > current_ ? found.end() : found.begin(), next.begin(), next.end());
    }
    return found;
  }

  // Seek time grows as the root of the distance, so these bands are about equally long in time.
  void note_seek(double distance) override {
    const auto band = static_cast<size_t>(std::sqrt(distance) * Situation::kSeekBands);
    seek_ = Situation::kFirstSeek + std::min(band, Situation::kSeekBands - 1);
  }

  void update(SkipModel& model) const override {
    model.revolution = spindle_.revolution();
    std::ranges::transform(leads_, model.fastest_leads.begin(), &LeadTime::fastest);
  }

  std::vector<SkipCurvePoint> curve() const override {
    static constexpr uint64_t kPoints = 128;
    const RegionTrack& track = tracks_[current_];
    std::vector<SkipCurvePoint> points;
    for (uint64_t point = 0; point < kPoints; ++point) {
      const uint64_t skip = static_cast<uint64_t>(track.sectors_a_revolution) * point / kPoints;
      const Duration wait =
          leads_[Situation::kBackToBack].expected_wait(transfer_time(track, skip));
      points.push_back({skip * kSectorBytes, wait + transfer_time(track, kSectorsPerBlock)});
    }
    return points;
  }

 private:
  static constexpr uint64_t kMediumCommitBytes = 16 * kKiB;
  static constexpr uint64_t kLargeCommitBytes = 64 * kKiB;
  static constexpr double kMinUsedShare = 0.2;  // of a track that is left
  // After this long the processor has slept, and is slower to issue a write.
  static constexpr Duration kPause = 1ms;
  // After about this long a drive or its link may doze, and take milliseconds to wake.
  static constexpr Duration kDoze = 90ms;

  size_t situation_on_track(uint64_t sectors, TimePoint now) const {
    if (now - last_completed_.value_or(now) > kDoze) {
      return Situation::kAfterDoze;
    }
    if (sectors * kSectorBytes > kLargeCommitBytes) {
      return Situation::kLargeCommit;
    }
    // Whatever delayed the last commit may still be there, and the processor has slept meanwhile.
    if (last_missed_) {
      return Situation::kAfterMiss;
    }
    if (sectors * kSectorBytes > kMediumCommitBytes) {
      return Situation::kMediumCommit;
    }
    const bool paused = !last_completed_ || now - *last_completed_ > kPause;
    return paused ? Situation::kAfterPause : Situation::kBackToBack;
  }

  // A sector comes round as planned, or whole revolutions later. A small difference from that is
  // only noise in learning of the completion.
  Duration without_noise(Duration waited, Duration planned) const {
    const Duration revolution = spindle_.revolution();
    const Duration exact = planned + (waited - planned + revolution / 2) / revolution * revolution;
    return std::chrono::abs(waited - exact) < revolution / 40 ? exact : waited;
  }

  // The first gap on `track` that the head can reach.
  std::optional<Placement> aim(const RegionTrack& track, uint64_t sectors, size_t situation,
                               TimePoint now) const {
    const std::vector<Extent> gaps = space().gaps(track.inner, sectors);
    if (gaps.empty()) {
      return std::nullopt;
    }
    const Duration lead = leads_[situation].aim() + spindle_.margin_at(now);
    const double angle = spindle_.angle_at(now + lead);
    const double offset = forward_angle(angle - track.start_angle) * track.sectors_a_revolution;
    const Sector target{
        round_up(track.extent.start.value + static_cast<uint64_t>(offset) + 1, unit_sectors_)};
    const auto ahead =
        std::ranges::find_if(gaps, [&](Extent gap) { return target + sectors <= gap.end(); });
    const Sector start = ahead == gaps.end() ? gaps.front().start : std::max(ahead->start, target);
    const double turn = forward_angle(track.angle_of(start) - angle);
    const Duration gap_wait = from_seconds(turn * to_seconds(spindle_.revolution()));
    return Placement{{start, sectors}, situation, lead + gap_wait, gap_wait};
  }

  // A track is left early only for a long wait, since what is left behind brings the next
  // checkpoint closer.
  bool is_time_to_move(const Placement& here, Duration timeout) const {
    if (gap_waits_ + here.gap_wait <= timeout) {
      return false;
    }
    const double used = used_share();
    return used >= 0.5 || (used > kMinUsedShare && here.gap_wait > 2 * timeout);
  }

  // Where the region cuts a track, the part outside it is as good as used.
  double used_share() const {
    const RegionTrack& track = tracks_[current_];
    return 1 - ratio(space().free_sectors(track.extent), track.sectors_a_revolution);
  }

  void move_to(size_t track) {
    if (track == current_) {
      return;
    }
    space().leave_behind(tracks_[current_].extent);
    spindle_.expect_jump();
    current_ = track;
    gap_waits_ = {};
  }

  size_t next_track() const { return (current_ + 1) % tracks_.size(); }

  size_t track_of(Sector sector) const {
    const auto before = [&](const RegionTrack& track) { return track.extent.end() <= sector; };
    return std::ranges::partition_point(tracks_, before) - tracks_.begin();
  }

  Duration transfer_time(const RegionTrack& track, uint64_t sectors) const {
    return from_seconds(ratio(sectors, track.sectors_a_revolution) *
                        to_seconds(spindle_.revolution()));
  }

  uint64_t unit_sectors_;
  std::vector<RegionTrack> tracks_;
  Duration switch_time_;
  Spindle spindle_;
  std::vector<LeadTime> leads_;  // by situation

  size_t current_ = 0;
  Duration gap_waits_{};        // since coming to the current track
  std::optional<size_t> seek_;  // the situation, if other work has moved the head
  std::optional<TimePoint> last_completed_;
  bool last_missed_ = false;
};

}  // namespace

std::unique_ptr<Placer> make_skip_placer(const RegionLayout& layout, const SkipModel& model) {
  return std::make_unique<SkipPlacer>(layout, model);
}

}  // namespace tracklfs::journal
