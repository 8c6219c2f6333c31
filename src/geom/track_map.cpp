#include "geom/track_map.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace tracklfs::geom {

void TrackMap::append(TrackRun run) {
  invariant(run.track_sectors > 0 && run.tracks > 0, "a run holds tracks");
  if (!runs_.empty()) {
    TrackRun& last = runs_.back();
    invariant(last.extent().end() <= run.start, "tracks are appended in order");
    if (last.extent().end() == run.start && last.track_sectors == run.track_sectors) {
      last.tracks += run.tracks;
      return;
    }
  }
  runs_.push_back(run);
}

std::vector<TrackRun>::const_iterator TrackMap::run_reaching(Sector sector) const {
  return std::partition_point(runs_.begin(), runs_.end(),
                              [&](const TrackRun& run) { return run.extent().end() <= sector; });
}

std::optional<Extent> TrackMap::track_at(Sector sector) const {
  const auto run = run_reaching(sector);
  if (run == runs_.end() || sector < run->start) {
    return std::nullopt;
  }
  return run->track((sector - run->start) / run->track_sectors);
}

std::optional<Extent> TrackMap::track_from(Sector sector) const {
  if (const std::optional<Extent> track = track_at(sector)) {
    return track->start == sector ? track : track_from(track->end());
  }
  const auto run = run_reaching(sector);
  return run == runs_.end() ? std::nullopt : std::optional(run->track(0));
}

uint64_t TrackMap::track_count() const {
  uint64_t count = 0;
  for (const TrackRun& run : runs_) {
    count += run.tracks;
  }
  return count;
}

uint64_t TrackMap::known_sectors() const {
  uint64_t sectors = 0;
  for (const TrackRun& run : runs_) {
    sectors += run.extent().sectors;
  }
  return sectors;
}

}  // namespace tracklfs::geom
