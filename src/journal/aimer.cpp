#include "journal/aimer.hpp"

#include <algorithm>
#include <cmath>

namespace tracklfs::journal {
namespace {

constexpr uint64_t kMediumCommitBytes = 16 * kKiB;
constexpr uint64_t kLargeCommitBytes = 64 * kKiB;
// After this long the processor has slept, and is slower to issue a write.
constexpr Duration kPauseBeforeCommit = std::chrono::milliseconds(1);
// After about this long a drive or its link may doze, and take milliseconds to wake.
constexpr Duration kDozeBeforeCommit = std::chrono::milliseconds(90);

bool follows_seek(size_t situation) {
  return situation >= Situation::kFirstSeek &&
         situation < Situation::kFirstSeek + Situation::kSeekBands;
}

}  // namespace

Aimer::Aimer(const SkipModel& model, uint64_t unit_sectors)
    : unit_sectors_(unit_sectors), spindle_(model.revolution), seek_margin_(model.revolution / 8) {
  for (const Duration fastest : model.fastest_leads) {
    leads_.emplace_back(model.revolution, fastest);
  }
}

// Seek time grows as the root of the distance, so these bands are about equally long in time.
size_t Aimer::situation_after_seek(double distance) {
  const auto band = static_cast<size_t>(std::sqrt(distance) * Situation::kSeekBands);
  return Situation::kFirstSeek + std::min(band, Situation::kSeekBands - 1);
}

size_t Aimer::situation_on_track(uint64_t sectors, TimePoint now) const {
  if (now - last_completed_.value_or(now) > kDozeBeforeCommit) {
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
  const bool paused = !last_completed_ || now - *last_completed_ > kPauseBeforeCommit;
  return paused ? Situation::kAfterPause : Situation::kBackToBack;
}

std::optional<Placement> Aimer::aim(const RegionTrack& track, const RegionSpace& space,
                                    uint64_t sectors, size_t situation, TimePoint now) const {
  const std::vector<Extent> gaps = space.gaps(track.inner, sectors);
  if (gaps.empty()) {
    return std::nullopt;
  }
  const Duration lead = lead_for(situation) + spindle_.margin_at(now);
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

bool Aimer::observe(const RegionTrack& track, const Placement& placement, TimePoint issued,
                    TimePoint completed) {
  const Extent extent = placement.extent;
  const Duration waited = completed - issued - transfer_time(track, extent.sectors);
  const bool missed =
      placement.planned_wait && waited > *placement.planned_wait + spindle_.revolution() * 3 / 4;
  if (placement.planned_wait) {
    if (takes_seek_margin(placement.situation)) {
      // It settles where one commit in eleven misses.
      const Duration step = revolution() / 16;
      seek_margin_ =
          std::clamp(seek_margin_ + (missed ? step : -step / 10), Duration{}, revolution() / 3);
    }
    LeadTime& lead = leads_[placement.situation];
    const bool was_unknown = lead.fastest() == Duration{};
    lead.observe(*placement.planned_wait, without_noise(waited, *placement.planned_wait));
    if (was_unknown && lead.fastest() != Duration{} && follows_seek(placement.situation)) {
      seed_bands_near(placement.situation);
    }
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

// An aim below the fastest is a search, and stays as it is.
bool Aimer::takes_seek_margin(size_t situation) const {
  const LeadTime& lead = leads_[situation];
  return follows_seek(situation) && lead.fastest() != Duration{} && lead.aim() >= lead.fastest();
}

Duration Aimer::lead_for(size_t situation) const {
  const LeadTime& lead = leads_[situation];
  return takes_seek_margin(situation) ? std::max(lead.aim(), lead.fastest() + seek_margin_)
                                      : lead.aim();
}

// A search costs several revolutions, so its result stands in for those of similar seeks. Starting
// and settling take about as long as two bands.
void Aimer::seed_bands_near(size_t situation) {
  static constexpr size_t kReach = 3;
  const auto length_of = [](size_t seek) {
    return static_cast<int64_t>(seek - Situation::kFirstSeek + 2);
  };
  for (size_t other = situation - kReach; other <= situation + kReach; ++other) {
    if (follows_seek(other) && leads_[other].fastest() == Duration{}) {
      leads_[other] = LeadTime(
          revolution(), leads_[situation].fastest() * length_of(other) / length_of(situation));
    }
  }
}

Duration Aimer::transfer_time(const RegionTrack& track, uint64_t sectors) const {
  return from_seconds(ratio(sectors, track.sectors_a_revolution) *
                      to_seconds(spindle_.revolution()));
}

// A sector comes round as planned, or whole revolutions later. A small difference from that is
// only noise in learning of the completion.
Duration Aimer::without_noise(Duration waited, Duration planned) const {
  const Duration revolution = spindle_.revolution();
  const Duration exact = planned + (waited - planned + revolution / 2) / revolution * revolution;
  return std::chrono::abs(waited - exact) < revolution / 40 ? exact : waited;
}

}  // namespace tracklfs::journal
