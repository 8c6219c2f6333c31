#pragma once

#include <optional>
#include <vector>

#include "base/units.hpp"

namespace tracklfs::geom {

// Consecutive tracks of one size.
struct TrackRun {
  Sector start;
  uint64_t track_sectors = 0;
  uint64_t tracks = 0;

  Extent extent() const { return {start, track_sectors * tracks}; }
  Extent track(uint64_t index) const { return {start + index * track_sectors, track_sectors}; }
  bool operator==(const TrackRun&) const = default;
};

// The known tracks of a device, in address order. There may be gaps.
class TrackMap {
 public:
  // Adds tracks that lie after all those known so far.
  void append(TrackRun run);
  void append(Extent track) { append(TrackRun{track.start, track.sectors, 1}); }

  // The track that holds `sector`.
  std::optional<Extent> track_at(Sector sector) const;
  // The first track that starts at or after `sector`.
  std::optional<Extent> track_from(Sector sector) const;

  const std::vector<TrackRun>& runs() const { return runs_; }
  bool empty() const { return runs_.empty(); }
  uint64_t track_count() const;
  uint64_t known_sectors() const;
  bool operator==(const TrackMap&) const = default;

 private:
  // The first run that ends after `sector`.
  std::vector<TrackRun>::const_iterator run_reaching(Sector sector) const;

  std::vector<TrackRun> runs_;
};

}  // namespace tracklfs::geom
