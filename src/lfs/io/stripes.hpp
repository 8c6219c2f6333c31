#pragma once

#include "device/block_device.hpp"
#include "geom/track_map.hpp"

namespace tracklfs::lfs {

// The stripes that follow one another from the start of `range`. None unless `device` is an array.
inline geom::TrackMap list_stripes(device::BlockDevice& device, Extent range) {
  geom::TrackMap stripes;
  for (Sector next = range.start; device.info().mirrored_bytes > 0 && next < range.end();) {
    const std::optional<Extent> stripe = device.track_at(next);
    if (!stripe) {
      break;
    }
    stripes.append(*stripe);
    next = stripe->end();
  }
  return stripes;
}

}  // namespace tracklfs::lfs
