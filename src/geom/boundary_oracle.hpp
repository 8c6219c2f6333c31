#pragma once

#include <optional>

#include "base/units.hpp"

namespace tracklfs::geom {

// A way to ask a drive where its tracks begin. Each question costs time.
class BoundaryOracle {
 public:
  virtual ~BoundaryOracle() = default;

  // Whether a track begins at `sector`. A wrong no only costs time; a wrong yes must be rare.
  virtual bool is_boundary(Sector sector) = 0;
  // The first boundary after `sector`, if it can be found. Slower.
  virtual std::optional<Sector> next_boundary(Sector sector) = 0;
  // About how large the tracks are where it last searched.
  virtual uint64_t typical_track_sectors() const = 0;
};

}  // namespace tracklfs::geom
