// A sweep writes to evenly spaced places of a satellite. Each completion gives a place's angle.
// Between two places on one track that grows by the same amount every time, and both a track's end
// and a late completion show as a difference. What lies between such places is left unused.
#include "journal/satellite_survey.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "journal/write_timer.hpp"

namespace tracklfs::journal {
namespace {

constexpr uint64_t kPlacesInATrack = 16;  // of the outer ones
constexpr uint64_t kMinPlaces = 8;
constexpr uint64_t kMaxPlaces = 64;
constexpr double kEvenStepAngle = 0.015;
constexpr double kMinEvenShare = 0.65;
constexpr int kSweepsOfASatellite = 4;
constexpr Duration kSurveyTime = std::chrono::seconds(3);

class Surveyor {
 public:
  Surveyor(device::BlockDevice& device, Clock& clock, const RegionLayout& layout,
           const SkipModel& model, const Progress& progress)
      : satellites_(layout.satellites),
        timer_(device, clock, spanning_satellites(layout), progress),
        revolution_(model.revolution),
        outer_track_sectors_(model.runs.front().sectors_a_revolution),
        stride_(2 + static_cast<size_t>(model.skipped_commit * int64_t{kPlacesInATrack} /
                                        model.revolution)),
        deadline_(clock.now() + kSurveyTime) {
    timer_.follow(model);
  }

  // Nothing if no sweep was clean enough.
  std::vector<RegionTrack> measure(size_t index) {
    std::vector<RegionTrack> tracks;
    for (int count = 0;
         count < kSweepsOfASatellite && tracks.empty() && timer_.clock().now() < deadline_;
         ++count) {
      tracks = sweep(satellites_[index]);
    }
    return tracks;
  }

  uint64_t written_bytes() const { return timer_.written_bytes(); }

 private:
  // A timer writes only to its layout's commit area.
  static RegionLayout spanning_satellites(RegionLayout layout) {
    const Sector start = layout.satellites.front().start;
    layout.commits = {start, layout.satellites.back().end() - start};
    return layout;
  }

  // When the block at `start` has passed.
  TimePoint pass(Sector start) { return timer_.write({start, kSectorsPerBlock}); }

  std::vector<RegionTrack> sweep(Extent satellite) {
    const uint64_t spacing =
        std::min(outer_track_sectors_ / kPlacesInATrack, satellite.sectors / kMinPlaces);
    const uint64_t step = std::max(round_down(spacing, kSectorsPerBlock), kSectorsPerBlock);
    std::vector<TimePoint> passes(
        std::min(kMaxPlaces, (satellite.sectors - kSectorsPerBlock) / step + 1));

    // The origin passes before and after. That gives the speed, or shows that one was seen late.
    const TimePoint began = origin_passed_ ? *origin_passed_ : pass(satellites_.front().start);
    for (size_t first = 0; first < std::min(stride_, passes.size()); ++first) {
      for (size_t place = first; place < passes.size(); place += stride_) {
        passes[place] = pass(satellite.start + place * step);
      }
    }
    origin_passed_ = pass(satellites_.front().start);
    const double seconds = to_seconds(*origin_passed_ - began);
    const double turns = seconds / to_seconds(revolution_);
    if (std::abs(nearest_angle(turns)) > kEvenStepAngle + turns / 1000) {
      return {};
    }
    std::vector<double> angles(passes.size());
    std::ranges::transform(passes, angles.begin(), [&](TimePoint time) {
      return to_seconds(time - began) / seconds * std::round(turns);
    });
    return tracks_between(satellite.start + kSectorsPerBlock, step, angles);
  }

  // `angles` are those of the places from `start` on.
  std::vector<RegionTrack> tracks_between(Sector start, uint64_t step,
                                          const std::vector<double>& angles) const {
    std::vector<double> turns;
    for (size_t place = 1; place < angles.size(); ++place) {
      turns.push_back(nearest_angle(angles[place] - angles[place - 1]));
    }
    const double usual = median_timing(turns);
    const double outer = ratio(step, outer_track_sectors_);
    const auto is_even = [&](double turn) {
      return std::abs(turn - usual) < kEvenStepAngle && turn > outer / 2 && turn < 4 * outer;
    };
    if (ratio(std::ranges::count_if(turns, is_even), turns.size()) < kMinEvenShare) {
      return {};
    }
    std::vector<RegionTrack> tracks;
    auto first = std::ranges::find_if(turns, is_even);
    while (first != turns.end() && tracks.size() < kMaxTracksInASatellite) {
      const auto end = std::find_if_not(first, turns.end(), is_even);
      const auto place = static_cast<size_t>(first - turns.begin());
      const Extent extent{start + place * step, static_cast<uint64_t>(end - first) * step};
      tracks.push_back({extent, extent, forward_angle(angles[place]),
                        ratio(extent.sectors, std::accumulate(first, end, 0.0))});
      first = std::find_if(end, turns.end(), is_even);
    }
    return tracks;
  }

  const std::vector<Extent>& satellites_;
  WriteTimer timer_;
  Duration revolution_;
  uint64_t outer_track_sectors_;
  size_t stride_;  // so many places on, the next is still ahead when a completion has been seen
  TimePoint deadline_;
  std::optional<TimePoint> origin_passed_;
};

// Whether a fresh measurement puts most tracks at other angles.
bool contradicts(const std::vector<RegionTrack>& fresh, const std::vector<RegionTrack>& stored) {
  const auto is_confirmed = [&](const RegionTrack& track) {
    const Sector middle = track.extent.start + track.extent.sectors / 2;
    return std::ranges::any_of(stored, [&](const RegionTrack& old) {
      return old.extent.contains(middle) &&
             std::abs(nearest_angle(old.angle_of(middle) - track.angle_of(middle))) <
                 2 * kEvenStepAngle;
    });
  };
  return 2 * static_cast<size_t>(std::ranges::count_if(fresh, is_confirmed)) < fresh.size();
}

}  // namespace

SatelliteSurvey survey_satellites(device::BlockDevice& device, Clock& clock,
                                  const RegionLayout& layout, const SkipModel& model,
                                  const Progress& progress) {
  SatelliteMap map = load_satellite_map(device, layout);
  Surveyor surveyor(device, clock, layout, model, progress);
  // On another drive, even of the same model, the last satellite lies at another angle to the
  // first.
  if (!map.back().empty() && contradicts(surveyor.measure(map.size() - 1), map.back())) {
    map = SatelliteMap(map.size());
  }
  bool changed = false;
  for (size_t index = map.size(); index-- > 0;) {
    if (map[index].empty()) {
      map[index] = surveyor.measure(index);
      changed = changed || !map[index].empty();
    }
  }
  if (changed) {
    store_satellite_map(device, layout, map);
  }
  return {std::move(map), surveyor.written_bytes() + (changed ? kBlockBytes : 0)};
}

}  // namespace tracklfs::journal
