#include "sim/layout.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/random.hpp"

namespace tracklfs::sim {
namespace {

// A track of `zone` on surface `head`, with no place yet.
PhysicalTrack blank_track(const DriveModel& model, const Zone& zone, int64_t head) {
  const double density = model.surface_densities.empty() ? 1 : model.surface_densities[head];
  const uint64_t physical = std::lround(density * static_cast<double>(zone.physical_sectors));
  const uint64_t sectors = physical * model.physical_sector_bytes / kSectorBytes;
  return {.extent = {{}, sectors}, .head = head, .slots = sectors};
}

}  // namespace

double PhysicalTrack::angle_of(Sector sector) const {
  const uint64_t index = sector - extent.start;
  return angle + ratio(index + (index >= slipped_at ? slots - extent.sectors : 0), slots);
}

PhysicalTrack Layout::Run::track(uint64_t index) const {
  PhysicalTrack result = first;
  result.extent.start += index * first.extent.sectors;
  result.cylinder += static_cast<int64_t>(index) * cylinder_step;
  result.head += static_cast<int64_t>(index) * head_step;
  result.angle += static_cast<double>(index) * skew;
  result.angle -= std::floor(result.angle);
  return result;
}

Layout::Run Layout::Run::part(uint64_t index, uint64_t count) const {
  return {track(index), count, cylinder_step, head_step, skew};
}

Layout::Layout(const DriveModel& model) : unit_(model.physical_sector_bytes / kSectorBytes) {
  for (const MeasuredTrack& track : model.track_table) {
    const uint64_t sectors = track.physical_sectors * unit_;
    append({{{{}, sectors}, track.cylinder, track.head, track.angle, sectors}});
  }
  if (model.track_table.empty()) {
    const bool by_cylinder = model.serpentine_tracks == 1 && model.surface_densities.empty();
    int64_t cylinder = 0;
    for (const Zone& zone : model.zones) {
      by_cylinder ? lay_out_cylinders(model, zone, cylinder)
                  : lay_out_serpentine(model, zone, cylinder);
      cylinder += static_cast<int64_t>(zone.cylinders);
    }
    slip_defects(model);
  }
  remap_defects(model);
}

void Layout::append(Run run) {
  if (run.tracks > 0) {
    run.first.extent.start = end_;
    end_ += run.tracks * run.first.extent.sectors;
    runs_.push_back(run);
  }
}

// A maker chooses the skew to cover the move, so it is stretched where the move is a long one.
void Layout::append_after_switch(const DriveModel& model, const Zone& zone, Run run) {
  if (!runs_.empty()) {
    const PhysicalTrack last = runs_.back().track(runs_.back().tracks - 1);
    const uint64_t distance = std::abs(run.first.cylinder - last.cylinder);
    double skew = distance == 0 ? zone.head_skew : zone.cylinder_skew;
    if (distance > 1) {
      const double seek = to_seconds(model.seek_time(distance)) / to_seconds(model.revolution());
      skew = std::max(skew, seek + 0.01);
    }
    run.first.angle = std::fmod(last.angle + skew, 1);
  }
  append(run);
}

void Layout::lay_out_cylinders(const DriveModel& model, const Zone& zone, int64_t first_cylinder) {
  Run run{blank_track(model, zone, 0), model.surfaces, 0, 1, zone.head_skew};
  for (uint64_t index = 0; index < zone.cylinders; ++index) {
    run.first.cylinder = first_cylinder + static_cast<int64_t>(index);
    append_after_switch(model, zone, run);
  }
}

// Each band of cylinders is crossed inward on one surface and outward on the next. Every other
// band takes the surfaces in reverse.
void Layout::lay_out_serpentine(const DriveModel& model, const Zone& zone, int64_t first_cylinder) {
  const auto surfaces = static_cast<int64_t>(model.surfaces);
  for (uint64_t done = 0; done < zone.cylinders; done += model.serpentine_tracks) {
    const uint64_t width = std::min(model.serpentine_tracks, zone.cylinders - done);
    const bool reversed = !runs_.empty() && runs_.back().first.head != 0;
    for (int64_t pass = 0; pass < surfaces; ++pass) {
      const bool inward = pass % 2 == 0;
      Run run{blank_track(model, zone, reversed ? surfaces - 1 - pass : pass), width,
              inward ? 1 : -1, 0, zone.cylinder_skew};
      run.first.cylinder = first_cylinder + static_cast<int64_t>(done + (inward ? 0 : width - 1));
      append_after_switch(model, zone, run);
    }
  }
}

void Layout::slip_defects(const DriveModel& model) {
  Random random(model.seed);
  const uint64_t tracks = track_count();
  std::set<uint64_t> defective;
  for (uint64_t count = 0; count < model.slipped_defects; ++count) {
    defective.insert(random.below(tracks));
  }
  auto next = defective.begin();
  uint64_t first = 0;
  end_ = {};
  for (const Run& run : std::exchange(runs_, {})) {
    uint64_t done = 0;
    for (; next != defective.end() && *next < first + run.tracks; ++next) {
      const uint64_t index = *next - first;
      append(run.part(done, index - done));
      Run damaged = run.part(index, 1);
      damaged.first.extent.sectors -= unit_;
      damaged.first.slipped_at = round_down(random.below(damaged.first.extent.sectors), unit_);
      append(damaged);
      done = index + 1;
    }
    append(run.part(done, run.tracks - done));
    first += run.tracks;
  }
}

// Spare sectors lie on one cylinder in every few hundred.
void Layout::remap_defects(const DriveModel& model) {
  static constexpr int64_t kSpareSpacing = 256;
  Random random(~model.seed);
  for (uint64_t count = 0; count < model.remapped_defects; ++count) {
    const Sector defect{round_down(random.below(sectors()), unit_)};
    PhysicalTrack spare = track_at(defect);
    spare.extent = {defect, unit_};
    spare.cylinder += kSpareSpacing - spare.cylinder % kSpareSpacing;
    spare.angle = random.fraction();
    spare.slipped_at = UINT64_MAX;
    spares_.emplace(defect, spare);
  }
}

void Layout::thin_out(uint64_t sectors) {
  static constexpr uint64_t kMaxBands = 1024;
  static constexpr uint64_t kMinBandTracks = 16;
  const Layout whole = *this;
  const uint64_t min_band = kMinBandTracks * runs_.front().first.extent.sectors;
  const uint64_t bands = std::clamp<uint64_t>(sectors / min_band, 1, kMaxBands);
  runs_.clear();
  spares_.clear();
  end_ = {};
  Sector source;
  for (uint64_t band = 0; band < bands; ++band) {
    const uint64_t left_out = (whole.sectors() - sectors) / bands * band;
    source = std::max(source, end_ + left_out);
    const uint64_t goal = band + 1 == bands ? sectors : sectors / bands * (band + 1);
    while (end_.value < goal) {
      const PhysicalTrack track = whole.track_at(source);
      for (auto spare = whole.spares_.lower_bound(track.extent.start);
           spare != whole.spares_.end() && spare->first < track.extent.end(); ++spare) {
        PhysicalTrack moved = spare->second;
        moved.extent.start = end_ + (spare->first - track.extent.start);
        spares_.emplace(moved.extent.start, moved);
      }
      append({track});
      source = track.extent.end();
    }
  }
}

uint64_t Layout::track_count() const {
  uint64_t count = 0;
  for (const Run& run : runs_) {
    count += run.tracks;
  }
  return count;
}

PhysicalTrack Layout::track_at(Sector sector) const {
  invariant(sector < end_, "the sector is on the drive");
  const Run& run = *std::prev(std::ranges::upper_bound(
      runs_, sector, {}, [](const Run& each) { return each.first.extent.start; }));
  return run.track((sector - run.first.extent.start) / run.first.extent.sectors);
}

std::pair<PhysicalTrack, Extent> Layout::first_piece(Extent extent) const {
  const auto spare = spares_.lower_bound({round_down(extent.start.value, unit_)});
  const bool remapped = spare != spares_.end() && spare->first <= extent.start;
  const PhysicalTrack track = remapped ? spare->second : track_at(extent.start);
  Sector end = std::min(extent.end(), track.extent.end());
  if (!remapped && spare != spares_.end()) {
    end = std::min(end, spare->first);
  }
  return {track, {extent.start, end - extent.start}};
}

}  // namespace tracklfs::sim
