#include "sim/interference.hpp"

namespace tracklfs::sim {

std::vector<MediaAccess> Interference::after_write(Extent extent, Arm arm) {
  const uint64_t threshold = mechanics_.model().refresh_after_writes;
  std::vector<MediaAccess> refreshes;
  while (threshold > 0 && extent.sectors > 0) {
    const auto [track, piece] = mechanics_.layout().first_piece(extent);
    writes_beside_.erase({track.cylinder, track.head});
    for (const int64_t cylinder : {track.cylinder - 1, track.cylinder + 1}) {
      const Place neighbour{cylinder, track.head};
      if (cylinder >= 0 && ++writes_beside_[neighbour] >= threshold) {
        writes_beside_.erase(neighbour);
        arm = refreshes.emplace_back(refresh(arm, neighbour)).arm;
      }
    }
    extent = {piece.end(), extent.sectors - piece.sectors};
  }
  return refreshes;
}

// One revolution to read the track, and one to write it.
MediaAccess Interference::refresh(const Arm& from, Place track) const {
  const auto [cylinder, head] = track;
  const TimePoint arrival =
      mechanics_.arrival_to_write(from, from.free, {.cylinder = cylinder, .head = head});
  const Duration transfer = 2 * mechanics_.model().revolution();
  return {
      .arm = {.cylinder = cylinder, .head = head, .free = arrival + transfer, .in_order = false},
      .seek = arrival - from.free,
      .transfer = transfer};
}

}  // namespace tracklfs::sim
