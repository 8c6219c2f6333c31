#pragma once

#include <span>

#include "journal/lead_time.hpp"
#include "journal/placer.hpp"
#include "journal/spindle.hpp"

namespace tracklfs::journal {

// Sectors whose angle grows evenly with their address: a track, or a part of one.
struct RegionTrack {
  Extent extent;
  Extent inner;  // without the edges, where the measurement may be wrong; aligned to the unit
  double start_angle = 0;
  double sectors_a_revolution = 0;

  double angle_of(Sector sector) const {
    return start_angle + static_cast<double>(sector - extent.start) / sectors_a_revolution;
  }
};

// Finds the free sectors of a track that the head reaches first, and learns from each commit. All
// the tracks that it is given must count their angles from the same origin.
class Aimer {
 public:
  Aimer(const SkipModel& model, uint64_t unit_sectors);

  // `distance` is a share of the device.
  static size_t situation_after_seek(double distance);
  // Of a commit to the track that took the last one, with the head still there.
  size_t situation_on_track(uint64_t sectors, TimePoint now) const;

  // None if the track has no gap that is long enough.
  std::optional<Placement> aim(const RegionTrack& track, const RegionSpace& space, uint64_t sectors,
                               size_t situation, TimePoint now) const;
  // True if the commit lost a revolution.
  bool observe(const RegionTrack& track, const Placement& placement, TimePoint issued,
               TimePoint completed);
  // The next commit is on a track whose angle is known less well.
  void expect_jump() { spindle_.expect_jump(); }

  Duration revolution() const { return spindle_.revolution(); }
  const LeadTime& lead(size_t situation) const { return leads_[situation]; }
  Duration transfer_time(const RegionTrack& track, uint64_t sectors) const;

 private:
  bool takes_seek_margin(size_t situation) const;
  Duration lead_for(size_t situation) const;
  void seed_bands_near(size_t situation);
  Duration without_noise(Duration waited, Duration planned) const;

  uint64_t unit_sectors_;
  Spindle spindle_;
  std::vector<LeadTime> leads_;  // by situation
  // The seeks of one band differ, and few are as quick as its fastest. Each band sees too few
  // commits to learn that soon, so all keep at least this far above theirs.
  Duration seek_margin_;
  std::optional<TimePoint> last_completed_;
  bool last_missed_ = false;
};

}  // namespace tracklfs::journal
