#include "journal/satellites.hpp"

#include <algorithm>
#include <utility>

namespace tracklfs::journal {
namespace {

// So many commits in a row repay the seek to the main region, which has more room and no holes.
constexpr uint64_t kLongBurst = 128;
// Each full satellite that a commit passes over lengthens two seeks, so this many cost about what a
// checkpoint does.
constexpr uint64_t kMaxDetours = 64;

}  // namespace

Satellites::Satellites(const RegionLayout& layout, const SkipModel& model, const SatelliteMap& map,
                       uint64_t device_sectors)
    : main_region_(layout.commits.start),
      device_sectors_(device_sectors),
      aimer_(model, kSectorsPerBlock),
      head_(main_region_) {
  for (size_t index = 0; index < map.size(); ++index) {
    uint64_t sectors = 0;
    for (const RegionTrack& track : map[index]) {
      sectors += track.inner.sectors;
    }
    if (sectors > 0) {
      const Extent extent = layout.satellites[index];
      satellites_.push_back({extent, map[index], RegionSpace(extent), sectors * 2 / 3});
    }
  }
}

void Satellites::note_other_io(Sector sector) {
  head_ = sector;
  if (burst_ > 0) {
    last_burst_ = std::exchange(burst_, 0);
  }
}

std::optional<Placement> Satellites::place(uint64_t sectors, TimePoint now) const {
  for (const Satellite* satellite : within_reach()) {
    if (satellite->is_full()) {
      continue;
    }
    if (const std::optional<Placement> placement = aim(*satellite, sectors, now)) {
      return placement;
    }
  }
  return std::nullopt;
}

bool Satellites::contains(Extent extent) const {
  return std::ranges::any_of(
      satellites_, [&](const Satellite& satellite) { return satellite.extent.contains(extent); });
}

bool Satellites::record(uint64_t sequence, const Placement& placement, TimePoint issued,
                        TimePoint completed) {
  const auto holds_it = [&](const auto& place) { return place.extent.contains(placement.extent); };
  count_commit();
  head_ = placement.extent.start;
  Satellite& satellite = *std::ranges::find_if(satellites_, holds_it);
  satellite.space.take(sequence, placement.extent);
  return aimer_.observe(*std::ranges::find_if(satellite.tracks, holds_it), placement, issued,
                        completed);
}

void Satellites::record_in_main_region() {
  count_commit();
  head_ = main_region_;
}

void Satellites::release_before(uint64_t sequence) {
  for (Satellite& satellite : satellites_) {
    satellite.space.release_before(sequence);
  }
  detours_ = 0;
}

uint64_t Satellites::held_sectors() const {
  uint64_t sectors = 0;
  for (const Satellite& satellite : satellites_) {
    sectors += satellite.space.held_sectors();
  }
  return sectors;
}

bool Satellites::is_crowded() const {
  return detours_ >= kMaxDetours;
}

void Satellites::update(SkipModel& model) const {
  for (size_t situation = Situation::kFirstSeek;
       situation < Situation::kFirstSeek + Situation::kSeekBands; ++situation) {
    const Duration learnt = aimer_.lead(situation).fastest();
    Duration& known = model.fastest_leads[situation];
    if (known == Duration{} || (learnt != Duration{} && learnt < known)) {
      known = learnt;
    }
  }
}

double Satellites::distance_to(Sector sector) const {
  return ratio(std::max(sector, head_) - std::min(sector, head_), device_sectors_);
}

// A burst is likely to be as long as the one before.
bool Satellites::expects_long_burst() const {
  return std::max(burst_, last_burst_) >= kLongBurst;
}

std::vector<const Satellites::Satellite*> Satellites::within_reach() const {
  std::vector<const Satellite*> near;
  if (expects_long_burst()) {
    return near;
  }
  const auto distance = [&](const Satellite* satellite) {
    return distance_to(satellite->extent.start);
  };
  for (const Satellite& satellite : satellites_) {
    if (distance(&satellite) < distance_to(main_region_)) {
      near.push_back(&satellite);
    }
  }
  std::ranges::sort(near, {}, distance);
  return near;
}

std::optional<Placement> Satellites::aim(const Satellite& satellite, uint64_t sectors,
                                         TimePoint now) const {
  const auto situation_for = [&](const RegionTrack& track) {
    if (burst_ == 0 || !satellite.extent.contains(head_)) {
      return Aimer::situation_after_seek(distance_to(satellite.extent.start));
    }
    return track.extent.contains(head_) ? aimer_.situation_on_track(sectors, now)
                                        : Situation::kNextTrack;
  };
  std::optional<Placement> soonest;
  for (const RegionTrack& track : satellite.tracks) {
    const std::optional<Placement> placement =
        aimer_.aim(track, satellite.space, sectors, situation_for(track), now);
    if (placement && (!soonest || placement->planned_wait < soonest->planned_wait)) {
      soonest = placement;
    }
  }
  return soonest;
}

void Satellites::count_commit() {
  if (burst_ == 0) {
    const std::vector<const Satellite*> near = within_reach();
    detours_ += std::ranges::find_if_not(near, &Satellite::is_full) - near.begin();
  }
  ++burst_;
}

}  // namespace tracklfs::journal
