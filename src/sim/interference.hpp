// Adjacent-track interference. A write weakens the tracks on either side a little, so firmware
// counts writes, and at a threshold reads such a track and writes it again (US patent 9,099,155).
// A write to the track itself clears its count (US patent 8,806,117).
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "sim/mechanics.hpp"

namespace tracklfs::sim {

class Interference {
 public:
  explicit Interference(const Mechanics& mechanics) : mechanics_(mechanics) {}

  // Counts a write that has left the arm at `arm`. Returns the refreshes that follow it, in order.
  std::vector<MediaAccess> after_write(Extent extent, Arm arm);

 private:
  using Place = std::pair<int64_t, int64_t>;  // cylinder and head

  MediaAccess refresh(const Arm& from, Place track) const;

  const Mechanics& mechanics_;
  std::map<Place, uint64_t> writes_beside_;
};

}  // namespace tracklfs::sim
