#pragma once

#include <vector>

#include "geom/boundary_oracle.hpp"
#include "geom/rotation.hpp"

namespace tracklfs::geom {

// Finds boundaries by timing reads. At most of them the angle jumps by the skew. One with no skew
// shows only in that a read across it loses a revolution.
class TimingOracle final : public BoundaryOracle {
 public:
  TimingOracle(TimedReader& reader, const Rotation& rotation);

  bool is_boundary(Sector sector) override;
  std::optional<Sector> next_boundary(Sector sector) override;
  bool confirms(Extent track, int rounds) override;
  uint64_t typical_track_sectors() const override { return slots_; }

 private:
  struct Sample {
    Sector sector;
    TimePoint completed;
  };

  Sample sample(Sector sector) { return {sector, reader_.read_medium(sector)}; }
  // How much further `high` lies from `low` than it would on one track, in revolutions.
  double jump(const Sample& low, const Sample& high) const;
  double measure_jump(Sector low, Sector high);
  std::optional<double> skew_between(Sector low, Sector high);
  bool angles_are_true(Extent track);
  bool loses_revolution(Extent span);
  bool surely_loses_revolution(Extent span);

  std::optional<Sector> scan_for_skew(Sector from);
  std::optional<Sector> bisect_skew(Sector from, Sector high, double skew);
  std::optional<Sector> scan_for_lost_revolution(Sector from);

  TimedReader& reader_;
  Rotation rotation_;
  uint64_t slots_;  // the sectors that pass in a revolution hereabouts
  int distrust_;    // above zero while single timings are not believed
  std::vector<double> known_skews_;
  int unskewed_credit_ = 0;  // above zero while boundaries without skew are likely
};

}  // namespace tracklfs::geom
