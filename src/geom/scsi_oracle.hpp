#pragma once

#include <optional>

#include "device/block_device.hpp"
#include "geom/boundary_oracle.hpp"
#include "geom/scsi_target.hpp"

namespace tracklfs::geom {

// Finds boundaries by asking the drive for each sector's cylinder and head: the Translate Address
// page of SEND DIAGNOSTIC and RECEIVE DIAGNOSTIC RESULTS.
class ScsiOracle final : public BoundaryOracle {
 public:
  ScsiOracle(ScsiTarget& target, const device::DeviceInfo& device)
      : target_(target), device_(device) {}

  // Whether the drive translates, and to tracks of a credible size.
  bool works() { return next_boundary(Sector{0}).has_value(); }

  bool is_boundary(Sector sector) override;
  std::optional<Sector> next_boundary(Sector sector) override;
  uint64_t typical_track_sectors() const override { return typical_sectors_; }

 private:
  // The cylinder and the head as one number.
  using TrackName = uint32_t;

  struct Translation {
    std::optional<TrackName> track;  // empty for a sector that has moved to a spare
    bool refused = false;
  };

  uint64_t unit() const { return device_.physical_sector_bytes / kSectorBytes; }
  Translation translate(Sector sector);
  // A sector that has moved counts as part of the track of the sectors before it.
  std::optional<TrackName> track_of(Sector sector);

  ScsiTarget& target_;
  const device::DeviceInfo& device_;
  uint64_t typical_sectors_ = 256;
};

}  // namespace tracklfs::geom
