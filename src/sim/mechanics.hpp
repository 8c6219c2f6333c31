#pragma once

#include "sim/layout.hpp"

namespace tracklfs::sim {

// Where the heads are after a transfer.
struct Arm {
  int64_t cylinder = 0;
  int64_t head = 0;
  TimePoint free;        // when the transfer ended
  Sector next;           // the sector after it
  bool in_order = true;  // it ended with its last sector, so it can stream on
};

// The course of one transfer to or from the medium.
struct MediaAccess {
  Arm arm;
  TimePoint first_sector;  // when the transfer proper began
  TimePoint delivered;     // when the host has all that was read
  Duration seek{};         // with head switches and settling
  Duration rotation{};
  Duration transfer{};
};

// Computes how long the platters and the arm take. It has no state that changes.
class Mechanics {
 public:
  // For the first `sectors` of the drive, or a scaled-down drive of that size.
  Mechanics(DriveModel model, uint64_t sectors);

  const DriveModel& model() const { return model_; }
  const Layout& layout() const { return layout_; }

  MediaAccess read(const Arm& from, TimePoint start, Extent extent) const;
  // The data has all crossed the bus at `buffered`.
  MediaAccess write(const Arm& from, TimePoint start, Extent extent, TimePoint buffered) const;
  // Reads on from where `from` stopped, up to `limit`, for as long as there is until `deadline`.
  Arm read_ahead(Arm from, Sector limit, TimePoint deadline) const;

  // When the head is ready to write on `track`.
  TimePoint arrival_to_write(const Arm& from, TimePoint start, const PhysicalTrack& track) const;
  // The angle under the head, from 0 to 1.
  double angle_at(TimePoint time) const;

 private:
  Duration move_time(const Arm& from, const PhysicalTrack& track) const;
  Duration turning(TimePoint from, double revolutions) const;
  Extent whole_physical_sectors(Extent extent) const;
  MediaAccess transfer(const Arm& from, TimePoint start, Extent extent, Duration settle,
                       TimePoint buffered) const;
  void transfer_piece(MediaAccess& access, const PhysicalTrack& track, Extent piece,
                      TimePoint arrival, bool may_reorder) const;

  DriveModel model_;
  Layout layout_;
};

}  // namespace tracklfs::sim
