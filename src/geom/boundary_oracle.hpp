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
  // Asks again whether `track` ends at a boundary, `rounds` times, in a way that noise does not
  // pass. An oracle that cannot err need not.
  virtual bool confirms(Extent /*track*/, int /*rounds*/) { return true; }
  // About how large the tracks are where it last searched.
  virtual uint64_t typical_track_sectors() const = 0;
};

}  // namespace tracklfs::geom
