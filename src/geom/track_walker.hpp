#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "base/random.hpp"
#include "geom/boundary_oracle.hpp"
#include "geom/track_map.hpp"

namespace tracklfs::geom {

// Maps tracks with few questions. It guesses each size from those seen before, and strides over a
// run of equal tracks by doubling and halving, as Gim and Won do. A wrong answer puts the walk off
// the boundaries, so tracks are held back until the oracle has confirmed the place that they lead
// to.
class TrackWalker {
 public:
  // Is told how far the walk has come, and says whether to go on.
  using Pacer = std::function<bool(Sector reached)>;

  // Tracks begin at multiples of `unit`. `starts_on_boundary` says that sector 0 begins one.
  TrackWalker(BoundaryOracle& oracle, Sector device_end, uint64_t unit, bool starts_on_boundary)
      : oracle_(oracle), device_end_(device_end), unit_(unit), at_boundary_(starts_on_boundary) {}

  // Adds the tracks that start in `extent`. If the oracle throws, the walk can go on later, from
  // the end of those that were added.
  void walk(Extent extent, const Pacer& pacer, TrackMap& tracks);
  Sector position() const { return position_; }

  // The oracle has found nothing, or confirmed nothing, many times on end.
  bool is_lost() const;

 private:
  // The sizes of the last two runs.
  using History = std::pair<uint64_t, uint64_t>;

  void find_footing();
  void take_run(Sector limit, const Pacer& pacer, TrackMap& tracks);
  std::vector<uint64_t> likely_sizes() const;
  bool is_size(uint64_t guess);
  std::optional<uint64_t> find_size(std::span<const uint64_t> guesses);
  uint64_t count_tracks(uint64_t size, uint64_t most, const Pacer& pacer);
  void remember(uint64_t size, uint64_t count);
  void give_up_on_track();
  bool confirm(TrackMap& tracks);
  void drop_unconfirmed();
  uint64_t unconfirmed_tracks() const;

  BoundaryOracle& oracle_;
  Sector device_end_;
  uint64_t unit_;
  Random random_{1};

  Sector position_;
  bool at_boundary_;
  int failures_in_a_row_ = 0;
  std::vector<TrackRun> unconfirmed_;  // they end at position_

  History history_;
  std::map<History, uint64_t> next_size_;
  std::map<History, uint64_t> run_length_;
  std::vector<uint64_t> recent_sizes_;  // latest first
};

}  // namespace tracklfs::geom
