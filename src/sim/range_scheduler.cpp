#include "sim/range_scheduler.hpp"

#include <algorithm>
#include <cmath>

namespace tracklfs::sim {

// One search for the quickest place.
class RangePlacer::Search {
 public:
  Search(RangePlacer& placer, const Arm& arm, TimePoint start, uint64_t sectors, uint64_t step)
      : placer_(placer),
        mechanics_(placer.mechanics_),
        arm_(arm),
        start_(start),
        sectors_(sectors),
        step_(step) {}

  // Costs every place as a request of its own.
  void expand(const std::vector<Extent>& ranges) {
    for (const Extent& range : ranges) {
      for (Sector place = range.start; place + sectors_ <= range.end(); place += step_) {
        consider(place);
      }
    }
  }

  // Takes the tracks nearest first, costs only the place that comes next on each, and stops at
  // the first track that cannot be reached before the best write so far has ended.
  void descend(const std::vector<Extent>& ranges) {
    std::vector<TrackPlaces> tracks;
    for (const Extent& range : ranges) {
      split_by_track(range, tracks);
    }
    std::ranges::stable_sort(tracks, {}, &TrackPlaces::arrival);
    for (const TrackPlaces& places : tracks) {
      if (places.arrival >= best_end_) {
        break;
      }
      consider_next_on(places);
    }
  }

  std::optional<Extent> best() const { return best_; }

 private:
  // The places of one range that start on one track.
  struct TrackPlaces {
    PhysicalTrack track;
    TimePoint arrival;
    Sector first;
    uint64_t count = 0;
  };

  void split_by_track(Extent range, std::vector<TrackPlaces>& tracks) const {
    for (Sector first = range.start; first + sectors_ <= range.end();) {
      const PhysicalTrack track = mechanics_.layout().track_at(first);
      const Sector last = std::min(track.extent.end() - 1, range.end() - sectors_);
      const uint64_t count = (last - first) / step_ + 1;
      tracks.push_back({track, mechanics_.arrival_to_write(arm_, start_, track), first, count});
      first += count * step_;
    }
  }

  void consider_next_on(const TrackPlaces& places) {
    double past_first = mechanics_.angle_at(places.arrival) - places.track.angle_of(places.first);
    past_first -= std::floor(past_first);
    const auto passing = static_cast<uint64_t>(past_first * ratio(places.track.slots, step_));
    // The place now under the head is worth costing too: the head may be just at its start.
    const uint64_t from = std::min(passing, places.count - 1);
    uint64_t costed = 0;
    for (uint64_t index = 0; index < places.count && costed < 2; ++index) {
      costed += consider(places.first + (from + index) % places.count * step_) ? 1 : 0;
    }
  }

  bool consider(Sector start) {
    const Extent place{start, sectors_};
    if (placer_.is_claimed(place)) {
      return false;
    }
    ++placer_.counters_.range_estimates;
    const TimePoint end = mechanics_.write(arm_, start_, place, start_).arm.free;
    if (end < best_end_) {
      best_end_ = end;
      best_ = place;
    }
    return true;
  }

  RangePlacer& placer_;
  const Mechanics& mechanics_;
  Arm arm_;
  TimePoint start_;
  uint64_t sectors_;
  uint64_t step_;
  std::optional<Extent> best_;
  TimePoint best_end_ = TimePoint::max();
};

std::optional<Extent> RangePlacer::quickest(const Arm& arm, TimePoint start,
                                            const RangeChoices& choices, uint64_t sectors) {
  Search search(*this, arm, start, sectors, choices.alignment_sectors);
  if (mechanics_.model().range_scheduler == RangeScheduler::kExpandAndCancel) {
    search.expand(choices.ranges);
  } else {
    search.descend(choices.ranges);
  }
  return search.best();
}

bool RangePlacer::is_claimed(Extent place) const {
  const auto after = claimed_.lower_bound(place.end());
  return after != claimed_.begin() && std::prev(after)->second.overlaps(place);
}

}  // namespace tracklfs::sim
