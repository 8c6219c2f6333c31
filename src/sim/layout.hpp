#pragma once

#include <map>
#include <optional>
#include <vector>

#include "sim/drive_model.hpp"

namespace tracklfs::sim {

// Where a track lies. Angles are in revolutions.
struct PhysicalTrack {
  Extent extent;
  int64_t cylinder = 0;
  int64_t head = 0;
  double angle = 0;         // of its first sector
  uint64_t slots = 0;       // the sectors that would fit if it had no defect
  uint64_t slipped_at = 0;  // sectors from this one on lie behind the defect

  // The angle at which `sector` begins. It rises along the track, and may exceed 1.
  double angle_of(Sector sector) const;
};

// The map from an emulated drive's addresses to its platters.
class Layout {
 public:
  // The whole of a rotating drive.
  explicit Layout(const DriveModel& model);

  // Keeps evenly spread bands of tracks that hold at least `sectors`, and numbers them anew.
  void thin_out(uint64_t sectors);

  uint64_t sectors() const { return end_.value; }
  uint64_t track_count() const;
  PhysicalTrack track_at(Sector sector) const;

  // The track that really holds the start of `extent`, which may be a spare, and how much of
  // `extent` lies there in one piece.
  std::pair<PhysicalTrack, Extent> first_piece(Extent extent) const;

 private:
  // Tracks that each lie one step from the one before.
  struct Run {
    PhysicalTrack first;
    uint64_t tracks = 1;
    int64_t cylinder_step = 0;
    int64_t head_step = 0;
    double skew = 0;

    PhysicalTrack track(uint64_t index) const;
    Run part(uint64_t index, uint64_t count) const;
  };

  void append(Run run);
  void append_after_switch(const DriveModel& model, const Zone& zone, Run run);
  void lay_out_cylinders(const DriveModel& model, const Zone& zone, int64_t first_cylinder);
  void lay_out_serpentine(const DriveModel& model, const Zone& zone, int64_t first_cylinder);
  void slip_defects(const DriveModel& model);
  void remap_defects(const DriveModel& model);

  uint64_t unit_;  // sectors in a physical sector
  std::vector<Run> runs_;
  Sector end_;
  std::map<Sector, PhysicalTrack> spares_;  // by the address of the sector that they replace
};

}  // namespace tracklfs::sim
