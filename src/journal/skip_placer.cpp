// Stays on one track, and fills its gaps revolution after revolution, until waiting for gaps has
// cost as much as moving on to the next track would. A track that checkpoints keep emptying is
// left too, since a drive must rewrite the neighbours of a much-written one.
#include <algorithm>

#include "journal/aimer.hpp"
#include "journal/placer.hpp"

namespace tracklfs::journal {
namespace {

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
        aimer_(model, unit_sectors_) {}

  std::optional<Placement> place(uint64_t sectors, TimePoint now) override {
    const size_t staying = seek_.value_or(aimer_.situation_on_track(sectors, now));
    const size_t moving =
        seek_.value_or(next_track() == 0 ? Situation::kFirstSeek : Situation::kNextTrack);
    const Duration timeout = seek_ ? aimer_.revolution() / 8 : switch_time_;
    seek_.reset();

    const std::optional<Placement> here = aim(tracks_[current_], sectors, staying, now);
    if (here && !is_worn() && !is_time_to_move(*here, timeout)) {
      return here;
    }
    const std::optional<Placement> next = aim(tracks_[next_track()], sectors, moving, now);
    if (next && (!here || is_worn() || next->gap_wait < here->gap_wait)) {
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
    gap_waits_ += placement.gap_wait;
    written_sectors_ += extent.sectors;
    return aimer_.observe(tracks_[current_], placement, issued, completed);
  }

  std::vector<Extent> ranges(uint64_t sectors) const override {
    std::vector<Extent> found;
    if (!is_worn()) {
      found = space().gaps(tracks_[current_].inner, sectors);
    }
    if (next_track() != current_) {
      const std::vector<Extent> next = space().gaps(tracks_[next_track()].inner, sectors);
      found.insert(next_track() > current_ ? found.end() : found.begin(), next.begin(), next.end());
    }
    return found;
  }

  void note_seek(double distance) override { seek_ = Aimer::situation_after_seek(distance); }

  void update(SkipModel& model) const override {
    model.revolution = aimer_.revolution();
    for (size_t situation = 0; situation < Situation::kCount; ++situation) {
      model.fastest_leads[situation] = aimer_.lead(situation).fastest();
    }
  }

  std::vector<SkipCurvePoint> curve() const override {
    static constexpr uint64_t kPoints = 128;
    const RegionTrack& track = tracks_[current_];
    std::vector<SkipCurvePoint> points;
    for (uint64_t point = 0; point < kPoints; ++point) {
      const uint64_t skip = static_cast<uint64_t>(track.sectors_a_revolution) * point / kPoints;
      const Duration wait =
          aimer_.lead(Situation::kBackToBack).expected_wait(aimer_.transfer_time(track, skip));
      points.push_back({skip * kSectorBytes, wait + aimer_.transfer_time(track, kSectorsPerBlock)});
    }
    return points;
  }

 private:
  static constexpr double kMinUsedShare = 0.2;  // of a track that is left

  std::optional<Placement> aim(const RegionTrack& track, uint64_t sectors, size_t situation,
                               TimePoint now) const {
    return aimer_.aim(track, space(), sectors, situation, now);
  }

  bool is_worn() const { return written_sectors_ >= tracks_[current_].extent.sectors; }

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
    aimer_.expect_jump();
    current_ = track;
    gap_waits_ = {};
    written_sectors_ = 0;
  }

  size_t next_track() const { return (current_ + 1) % tracks_.size(); }

  size_t track_of(Sector sector) const {
    const auto before = [&](const RegionTrack& track) { return track.extent.end() <= sector; };
    return std::ranges::partition_point(tracks_, before) - tracks_.begin();
  }

  uint64_t unit_sectors_;
  std::vector<RegionTrack> tracks_;
  Duration switch_time_;
  Aimer aimer_;

  size_t current_ = 0;
  Duration gap_waits_{};          // since coming to the current track
  uint64_t written_sectors_ = 0;  // likewise
  std::optional<size_t> seek_;    // the situation, if other work has moved the head
};

}  // namespace

std::unique_ptr<Placer> make_skip_placer(const RegionLayout& layout, const SkipModel& model) {
  return std::make_unique<SkipPlacer>(layout, model);
}

}  // namespace tracklfs::journal
